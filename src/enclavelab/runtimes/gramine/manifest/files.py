"""How a manifest protects the files that a program used natively.

A profile has the host's paths. A manifest has two steps: a mount turns the path that the program
asks for into a URI, and the lists say whether that URI is allowed or trusted.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from posixpath import join, normpath, relpath

from enclavelab.core.files import under
from enclavelab.core.nesting import Key
from enclavelab.platforms import FileKind
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.reading.configuration import Unknown

_MOUNTED_KINDS: dict[str, FileKind] = {
    "encrypted": "encrypted",
    "tmpfs": "tmpfs",
    "untrusted_shm": "allowed",
}
GRAMINE_LIBC = re.compile(r"/runtime/(?:glibc|musl)\b|/Runtime\b|\{\{ \w+\.runtimedir")
"""In the URI of a mount that holds Gramine's own C library."""


@dataclass(frozen=True)
class Cover:
    kind: FileKind
    key: Key
    """The mount or list item that decides it."""


@dataclass(frozen=True)
class _Mount:
    path: str
    source: str
    type: str
    key: Key


class FileRules:
    """`cwd` is where the program ran. Relative URIs start there, or beside the manifest."""

    def __init__(self, manifest: Manifest, cwd: str) -> None:
        self._cwd = cwd
        self._bases = list(dict.fromkeys([str(manifest.path.absolute().parent), cwd]))
        self._start = str(manifest.get("fs.start_dir") or "/")
        self._open = manifest.get("sgx.file_check_policy") == "allow_all_but_log"
        self._real = cache(os.path.realpath)
        self._vague: set[str] = {""} if manifest.skipped_lines else set()
        self._mounts: list[_Mount] = []
        self._listed: dict[tuple[FileKind, str], Key] = {}
        self._read_mounts(manifest)
        self._read_lists(manifest)

    def cover(self, path: str) -> Cover | None:
        """None if the enclave could not open the file."""
        return next(filter(None, map(self.cover_inside, self._inside(path))), None)

    def is_uncertain(self, path: str) -> bool:
        """Whether an entry with an unknown value might cover the file."""
        return any(path.startswith(start) or not start.startswith("/") for start in self._vague)

    @property
    def mounts_gramine_libc(self) -> bool:
        return any(GRAMINE_LIBC.search(mount.source) for mount in self._mounts)

    def sources(self, inside: str) -> list[str]:
        """Where on the host a path of the enclave's may be."""
        mount = self._mount_of(inside)
        if mount is None or mount.type == "tmpfs":
            return []
        rest = relpath(inside, mount.path)
        return list(dict.fromkeys(normpath(join(base, mount.source, rest)) for base in self._bases))

    def _read_mounts(self, manifest: Manifest) -> None:
        keys: list[Key] = [("fs", "root"), *self._items(manifest, "fs", "mounts")]
        for key in keys:
            path = "/" if key == ("fs", "root") else self._text(manifest, (*key, "path"), "")
            source = self._text(manifest, (*key, "uri"), "file:.")
            kind = self._text(manifest, (*key, "type"), "chroot")
            if path:
                self._mounts.append(_Mount(_normal(path), _normal(source), kind, key))

    def _read_lists(self, manifest: Manifest) -> None:
        kind: FileKind
        for kind in ("allowed", "trusted"):
            for key in self._items(manifest, "sgx", f"{kind}_files"):
                in_table = isinstance(manifest.written(key), dict)
                if uri := self._text(manifest, (*key, "uri") if in_table else key, ""):
                    self._listed.setdefault((kind, _normal(uri)), key)
        for uri in manifest.protected_files:
            self._listed["encrypted", _normal(uri)] = ("sgx", "protected_files")

    def _items(self, manifest: Manifest, *key: str) -> list[Key]:
        items = manifest.get(key, [])
        if items is None:
            self._vague.add("")
        return [(*key, index) for index in range(len(items or ()))]

    def _text(self, manifest: Manifest, key: Key, default: str) -> str:
        value = manifest.written(key)
        if isinstance(value, Unknown) and "{{ gramine." not in value:
            self._vague.add(value.removeprefix("file:").partition("{{")[0])
        return value if isinstance(value, str) else default

    def _inside(self, path: str) -> Iterator[str]:
        """The paths by which the program might reach a host's file."""
        yield path
        if under(path, self._cwd):
            yield normpath(join(self._start, relpath(path, self._cwd)))
        folder, name = os.path.split(path)
        spellings = dict.fromkeys([path, join(self._real(folder), name), self._real(path)])
        for mount in self._mounts:
            for base in self._bases if mount.type != "tmpfs" else ():
                source = normpath(join(base, mount.source))
                for top in dict.fromkeys([source, self._real(source)]):
                    below = (relpath(one, top) for one in spellings if under(one, top))
                    yield from (normpath(join(mount.path, rest)) for rest in below)

    def _mount_of(self, path: str) -> _Mount | None:
        """A later mount hides an earlier one."""
        return next((m for m in reversed(self._mounts) if under(path, m.path)), None)

    def cover_inside(self, path: str) -> Cover | None:
        """As `cover`, for a path of the enclave's."""
        mount = self._mount_of(path)
        if mount is None:
            return None
        if mount.type in _MOUNTED_KINDS:
            return Cover(_MOUNTED_KINDS[mount.type], mount.key)
        uri = PurePosixPath(normpath(join(mount.source, relpath(path, mount.path))))
        kind: FileKind
        for kind in ("encrypted", "allowed", "trusted"):
            for entry in (uri, *uri.parents):
                if key := self._listed.get((kind, str(entry))):
                    return Cover(kind, key)
        return Cover("allowed", ("sgx", "file_check_policy")) if self._open else None


def is_host_file(path: str) -> bool:
    return path.startswith("/") and not is_kernel_path(path)


def _normal(uri: str) -> str:
    path = normpath(uri.removeprefix("file:").replace("\0", ""))
    return path[1:] if path.startswith("//") else path
