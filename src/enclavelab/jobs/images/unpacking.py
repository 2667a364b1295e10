"""Applying layers to a folder, as the OCI image specification describes.

No name from a layer reaches the kernel as it is. `_folder` follows links itself, as if the tree
were the root, and the last part of a name is never followed. That is enough because nothing else
writes to the tree meanwhile.
"""

import errno
import os
import posixpath
import shutil
import stat
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from enclavelab.jobs.images.documents import Refused
from enclavelab.jobs.images.limits import Budget
from enclavelab.jobs.images.streams import CHUNK, Hashed, decompressor, entries, refusing_damage

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_MOST_LINKS = 40  # as in Linux
_DEEPEST = 200
_HOSTILE = "No ordinary tool makes such a layer. Do not trust this image."


class Tree:
    """Its paths are texts such as '/etc/passwd', which lead through no link. '' is the root."""

    def __init__(self, root: Path, budget: Budget) -> None:
        root.mkdir()
        root.chmod(0o755)
        self._root, self._budget = str(root), budget
        self._folders: dict[str, str] = {}  # names already resolved
        self._times: dict[str, float] = {}  # of folders, which change as they are filled
        self._own: set[str] = set()  # what this layer made, which its whiteouts spare
        self._left_out: set[str] = set()

    def apply(self, file: IO[bytes], digest: str | None, content_digest: str) -> None:
        """`digest` is that of the layer as it is stored, if that is known."""
        self._own = set()
        decompress = decompressor(file)
        stored = Hashed(file, digest) if digest and digest != content_digest else None
        source = cast(IO[bytes], stored or file)
        with refusing_damage("a layer"):
            content = Hashed(decompress(source) if decompress else source, content_digest)
            counted = 0
            for tar, entry in entries(content):
                # An entry's size counts before any of it is read.
                self._budget.spend(max(content.tell() - counted, 0) + entry.size, entries=1)
                counted = content.tell() + (entry.size if entry.isreg() and not entry.sparse else 0)
                self._take(tar, entry)
            while rest := content.read(CHUNK):
                self._budget.spend(len(rest))
            content.verify()
            if stored:
                stored.verify()

    def finish(self) -> None:
        for path, time in self._times.items():
            if self._folder(path) == path:
                self._set_time(path, time)

    def _take(self, tar: tarfile.TarFile, entry: tarfile.TarInfo) -> None:
        try:
            parent, name = _split(entry.name)
            if name.startswith(_WHITEOUT):
                self._white_out(parent, name)
            elif name and f"/{_WHITEOUT}" not in f"/{parent}":
                self._add(f"{self._folder(parent, make=True)}/{name}", tar, entry)
        except OSError as error:
            if error.errno not in (errno.ENAMETOOLONG, errno.ELOOP, errno.ENOTDIR, errno.EMLINK):
                raise
            raise Refused(f"{entry.name[:200]!r} cannot be made ({error.strerror})") from None

    def _add(self, path: str, tar: tarfile.TarFile, entry: tarfile.TarInfo) -> None:
        real, kind = self._root + path, self._kind(path)
        linked = self._linked(entry) if entry.islnk() else None
        self._claim(path)
        if linked == path:
            return
        if kind and not (kind == stat.S_IFDIR and entry.isdir()):
            self._remove(path)
        self._left_out.discard(path)
        if entry.isdir():
            with suppress(FileExistsError):
                os.mkdir(real)
            os.chmod(real, entry.mode & 0o1777 | 0o700)
            self._times[path] = entry.mtime
        elif entry.issym() and entry.linkname:
            os.symlink(entry.linkname, real)
            self._set_time(path, entry.mtime)
        elif linked and linked not in self._left_out:
            self._linked(entry)  # it may have been in the folder that this entry replaced
            os.link(self._root + linked, real, follow_symlinks=False)
        elif entry.isreg():
            with open(real, "xb") as file:
                shutil.copyfileobj(cast(IO[bytes], tar.extractfile(entry)), file, CHUNK)
                os.fchmod(file.fileno(), entry.mode & 0o777 | 0o400)
            self._set_time(path, entry.mtime)
        else:  # a device needs privileges, and a pipe would hang whoever reads the tree
            self._left_out.add(path)

    def _linked(self, entry: tarfile.TarInfo) -> str:
        parent, name = _split(entry.linkname)
        if (folder := self._folder(parent)) is not None:
            path = f"{folder}/{name}"
            if path in self._left_out or self._kind(path) in (stat.S_IFREG, stat.S_IFLNK):
                return path
        raise Refused(
            f"{entry.name!r} is a hard link to {entry.linkname!r}, which is no file of the image",
            _HOSTILE,
        )

    def _white_out(self, parent: str, name: str) -> None:
        hidden = name.removeprefix(_WHITEOUT)
        if hidden in ("", ".", ".."):
            raise Refused(f"the whiteout {posixpath.join(parent, name)!r} names no file", _HOSTILE)
        if (folder := self._folder(parent)) is not None:
            self._claim(folder)
            for each in os.listdir(self._root + folder) if name == _OPAQUE else [hidden]:
                self._remove_lower(f"{folder}/{each}")

    def _remove_lower(self, path: str) -> None:
        if path not in self._own:
            self._remove(path)
        elif self._kind(path) == stat.S_IFDIR:
            for name in os.listdir(self._root + path):
                self._remove_lower(f"{path}/{name}")

    def _remove(self, path: str) -> None:
        kind = self._kind(path)
        if kind == stat.S_IFDIR:
            shutil.rmtree(self._root + path)
        elif kind:
            os.unlink(self._root + path)
        if kind in (stat.S_IFDIR, stat.S_IFLNK):
            self._folders.clear()

    def _claim(self, path: str) -> None:
        while path and path not in self._own:
            self._own.add(path)
            path = path.rpartition("/")[0]

    def _folder(self, name: str, *, make: bool = False) -> str | None:
        """Where this name leads inside the tree, if that is a folder."""
        if name in self._folders:
            return self._folders[name]
        path, links, parts = "", 0, name.split("/")[::-1]
        while parts:
            part = parts.pop()
            if part in ("", ".", ".."):
                path = path.rpartition("/")[0] if part == ".." else path
                continue
            kind = self._kind(below := f"{path}/{part}")
            if kind == stat.S_IFLNK:
                if (links := links + 1) > _MOST_LINKS:
                    if not make:
                        return None
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                target = os.readlink(self._root + below)
                parts += target.split("/")[::-1]
                path = "" if target.startswith("/") else path
                continue
            if kind != stat.S_IFDIR:
                if not make:
                    return None
                if kind:
                    raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
                self._budget.spend(entries=1)
                os.mkdir(self._root + below)
                os.chmod(self._root + below, 0o755)
            if (path := below).count("/") > _DEEPEST:
                raise Refused(f"its folders are more than {_DEEPEST} deep", _HOSTILE)
        self._folders[name] = path
        return path

    def _kind(self, path: str) -> int | None:
        try:
            return stat.S_IFMT(os.lstat(self._root + path).st_mode)
        except FileNotFoundError:
            return None

    def _set_time(self, path: str, time: float) -> None:
        """Python, for one, compiles a module again unless its time is as it was."""
        with suppress(OverflowError, ValueError):
            os.utime(self._root + path, (time, time), follow_symlinks=False)


def _split(name: str) -> tuple[str, str]:
    """An entry's folder and its own name. An absolute name starts at the image's root."""
    plain = posixpath.normpath(name.lstrip("/"))
    if plain.partition("/")[0] == "..":
        raise Refused(f"a layer names {name!r}, which is outside the image", _HOSTILE)
    parent, _, last = plain.rpartition("/")
    return parent, "" if last == "." else last
