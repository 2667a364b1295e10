"""An image's files in a plain folder, for Gramine to use outside a container.

Gramine lets the host follow links, and an image's would lead to the host's files. So the folder
has a copy of each file that the manifest lists, under each of its names, and nothing else.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from enclavelab.core.errors import BadInput
from enclavelab.core.files import cannot_write, read_text
from enclavelab.core.units import counted
from enclavelab.jobs.root import ImageUse, Root
from enclavelab.runtimes.gramine.data.plan import Store
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from enclavelab.runtimes.gramine.writing.images import HOSTS_COPY, HOSTS_TEXT
from enclavelab.runtimes.gramine.writing.template import ROOT
from enclavelab.runtimes.gramine.writing.usage import ancestors, holder, normal

TOP = "enclavelab-image"
"""A value for the template's variable, by which the image's URIs are known."""
_MARK = ".enclavelab-extracted"


class Source(BaseModel):
    """NAME.image.json."""

    image: ImageUse
    folders: list[str] = []
    """Those that the program expects, even if it reads nothing in them."""

    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def extract(application: str | Path) -> list[str]:
    """Make NAME.root afresh for `application`, such as out/app. Returns what to tell the user."""
    store = Store.named(application)
    described, folder = store.file("image.json"), store.file("root")
    if not os.path.exists(described):
        raise BadInput(
            f"There is no {described}.",
            "Give the folder and name that 'enclavelab configure --image' wrote, as in out/app.",
        )
    try:
        source = Source.model_validate_json(read_text(described, "JSON"))
    except ValueError as error:
        raise BadInput(f"{described} is damaged.", "Run configure again, with --force.") from error
    manifest = read_manifest(store.file("manifest.template"), {ROOT: TOP})
    if os.path.lexists(folder) and (os.path.islink(folder) or not Path(folder, _MARK).exists()):
        raise BadInput(f"{folder} holds other files.", "Move it away.")
    source.image.require_unchanged()
    try:
        with _replacing(folder) as new:
            count = _Copy(source.image.root, new).of(manifest.table, source.folders)
    except OSError as error:
        raise cannot_write(folder, error) from error
    return [f"Put {counted(count, 'file')} of {source.image.reference} in {folder}."]


@contextmanager
def _replacing(folder: str) -> Iterator[str]:
    """A path to make a folder at. It takes the place of `folder` only if the block succeeds."""
    home, name = os.path.split(folder)
    with TemporaryDirectory(prefix=f".{name}-", dir=home, ignore_cleanup_errors=True) as work:
        Path(work, _MARK).touch()
        yield f"{work}/new"
        try:
            with suppress(FileNotFoundError):
                os.rename(folder, f"{work}/old")
            os.rename(f"{work}/new", folder)
        finally:
            if not os.path.exists(folder) and os.path.exists(f"{work}/old"):
                os.rename(f"{work}/old", folder)


def copy_listed(table: Mapping[str, Any], root: Root, folder: str, folders: Iterable[str]) -> int:
    """Into a new `folder`, from a manifest whose root is `TOP`. Returns the number of files.

    What is in a volume is linked to and not copied, unless Gramine would let the program write
    where the volume is read-only.
    """
    try:
        return _Copy(root, folder).of(table, folders)
    except OSError as error:
        raise cannot_write(folder, error) from error


def in_image(uri: object) -> str | None:
    """The program's path, if the URI is one of the image's."""
    start = f"file:{TOP}/"
    return (
        normal(uri[len(start) :] or "/") if isinstance(uri, str) and uri.startswith(start) else None
    )


class _Copy:
    def __init__(self, root: Root, folder: str) -> None:
        self._root, self._folder = root, folder
        self._made, self._linked = {"/"}, set[str]()
        self._files: set[str] = set()
        self._allowed: list[str] = []

    def of(self, table: Mapping[str, Any], folders: Iterable[str]) -> int:
        os.mkdir(self._folder, 0o700)
        Path(self._folder, _MARK).touch()
        root, lists = self._root, table.get("sgx", {})
        allowed = self._allowed = sorted(_paths(lists.get("allowed_files")))
        for path in allowed:
            if (volume := root.volume_of(path)) and not volume.read_only:
                self._link(path)
        for top in (*allowed, *_paths(lists.get("trusted_files"))):
            self._add(top)
            for at, below, names in root.walk(top):
                # A volume may hold this very folder, and the one that it is to replace.
                below[:] = [name for name in below if not root.lexists(f"{at}/{name}/{_MARK}")]
                for name in (*below, *names):
                    self._add(os.path.join(at, name))
        mounts = (each for each in table.get("fs", {}).get("mounts", ()) if isinstance(each, dict))
        for path in _paths([each for each in mounts if each.get("type", "chroot") == "chroot"]):
            (self._add if root.isfile(path) or path == HOSTS_COPY else self._make)(path)
        for path in (*folders, table.get("fs", {}).get("start_dir", "/")):
            self._make(normal(path))
        return len(self._files)

    def _is_free(self, path: str) -> bool:
        """Nothing is ever written through a link."""
        return not (path in self._made or holder(path, self._linked) or holder(path, self._files))

    def _make(self, folder: str) -> None:
        for path in reversed(list(ancestors(folder))):
            if self._is_free(path):
                os.mkdir(self._folder + path)
                self._made.add(path)

    def _link(self, path: str) -> None:
        if self._is_free(path):
            self._make(os.path.dirname(path))
            os.symlink(self._root.host(path), self._folder + path)
            self._linked.add(path)

    def _add(self, path: str) -> None:
        root, copy = self._root, self._folder + path
        if root.isdir(path):
            self._make(path)
        elif self._is_free(path) and (path == HOSTS_COPY or root.isfile(path)):
            self._make(os.path.dirname(path))
            if path == HOSTS_COPY:
                Path(copy).write_text(HOSTS_TEXT)
            elif root.volume_of(path) and not holder(path, self._allowed):
                os.symlink(root.host(path), copy)
            else:
                found = root.stat(path)
                shutil.copyfile(root.host(path), copy)
                os.chmod(copy, stat.S_IMODE(found.st_mode) & 0o777 | 0o400)
                # Python goes by the time of a source to know that its bytecode is current.
                os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))
            self._files.add(path)


def _paths(entries: object) -> Iterator[str]:
    for entry in entries if isinstance(entries, list) else ():
        if path := in_image(entry.get("uri") if isinstance(entry, dict) else entry):
            yield path
