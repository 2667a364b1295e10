"""How a manifest protects the files that a program used natively.

A manifest has two steps: a mount turns the path that the program asks for into a URI, and the lists
say whether that URI is allowed or trusted. With an image, a URI is read as in its container.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import PurePosixPath
from posixpath import join, normpath, relpath
from typing import Literal

from enclavelab.core.files import under
from enclavelab.core.nesting import Key
from enclavelab.jobs.root import HOST, Root
from enclavelab.platforms import FileKind
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.runtimes.gramine.manifest.reading import GRAMINE_LIBC, Manifest
from enclavelab.runtimes.gramine.writing.images import HOSTS_COPY
from enclavelab.runtimes.reading.configuration import Unknown

_MOUNTED_KINDS: dict[str, FileKind] = {
    "encrypted": "encrypted",
    "tmpfs": "tmpfs",
    "untrusted_shm": "allowed",
}
C_LIBRARY = re.compile(r"/lib(c|m|mvec|dl|rt|pthread|util|anl|resolv|nsl)\.so[.\d]*$")
"""Gramine has its own build of these."""
_BESIDE_IT = re.compile(r"/(ld[-.]|lib(nss_|thread_db|mbed|ra_tls|secret_prov|sgx_util))[^/]*$")
_RUNTIME_FOLDER = re.compile(r"(?:/runtime/glibc|\{\{ gramine\.runtimedir(?:\(\))? \}\})(/.*)?$")
_LIBRARY = re.compile(r"\.so[.\d]*$")
MADE_BY_STEPS = re.compile(r"\.encrypted/|\.key-server\.crt$")
"""What the steps that `configure` prints will make."""
Found = Literal["file", "folder", "absent", "unknown"]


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

    def __init__(self, manifest: Manifest, cwd: str, root: Root = HOST) -> None:
        self._cwd, self.root = cwd, root
        beside = [] if root.is_image else [str(manifest.path.absolute().parent)]
        self._bases = list(dict.fromkeys([*beside, cwd]))
        self.start = _normal(join("/", manifest.get("fs.start_dir") or ""))
        self._open = manifest.get("sgx.file_check_policy") == "allow_all_but_log"
        self._real = cache(root.realpath)
        self._is_link = cache(lambda uri: all(map(root.islink, self.on_host(uri))))
        self._vague: set[str] = {""} if manifest.skipped_lines else set()
        self._mounts: list[_Mount] = []
        self._listed: dict[tuple[FileKind, str], Key] = {}
        if isinstance(manifest.written("fs.start_dir"), Unknown):
            self._vague.add("")
        self._read_mounts(manifest)
        self._read_lists(manifest)

    def cover(self, path: str, *, made: bool = False, sought: bool = False) -> Cover | None:
        """None if the enclave could not open the file.

        `made` is whether the program makes it. One that is `sought`, as libraries and the entry
        point are, may be found under another name than it was natively.
        """
        paths = list(self._inside(path, sought or bool(_LIBRARY.search(path))))
        covers = list(filter(None, map(self.cover_inside, paths)))
        # A profile does not tell whether a path was relative, and so would pass by a tmpfs.
        if not made and under(path, self._cwd) and path in self.sources(paths[1]):
            covers = [cover for cover in covers if cover.kind != "tmpfs"]
        return next(iter(covers), None)

    def copies(self, path: str) -> list[str]:
        """Where on the host the enclave may look for a file that the program used natively."""
        return [source for inside in self._inside(path, False) for source in self.sources(inside)]

    def is_uncertain(self, path: str) -> bool:
        """Whether an entry with an unknown value might cover the file."""
        return any(path.startswith(start) or not start.startswith("/") for start in self._vague)

    @property
    def mounts_gramine_libc(self) -> bool:
        return any(GRAMINE_LIBC.search(mount.source) for mount in self._mounts)

    def sources(self, inside: str, before: Key | None = None) -> list[str]:
        """Where on the host a path of the enclave's may be, `before` some mount is made."""
        mount = self._mount_of(inside, before)
        if mount is None or mount.type == "tmpfs":
            return []
        return self.on_host(join(mount.source, relpath(inside, mount.path)))

    def on_host(self, uri: str) -> list[str]:
        return list(dict.fromkeys(normpath(join(base, _normal(uri))) for base in self._bases))

    def find(self, inside: str, before: Key | None = None) -> Found:
        """What is at a path of the enclave's when Gramine starts."""
        mount = self._mount_of(inside, before)
        later = self._mounts[self._mounts.index(mount) + 1 :] if mount else []
        if self.is_uncertain(inside) or not mount or (is_kernel_path(inside) and mount.path == "/"):
            return "unknown"
        if not before and any(under(each.path, inside) for each in later):
            return "folder"  # Gramine makes up those that lead to a mount.
        if mount.type == "tmpfs":
            return "folder" if inside == mount.path else "absent"
        found = find_in(self.root, self.sources(inside, before))
        # Its files are encrypted in a step of their own, which may be still to come.
        return "unknown" if mount.type == "encrypted" and found == "absent" else found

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
                    if in_table:  # Its hash holds for the other entries too.
                        self._listed[kind, _normal(uri)] = key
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

    def _inside(self, path: str, sought: bool) -> Iterator[str]:
        """The paths by which the program might reach a host's file."""
        yield path
        if under(path, self._cwd):
            yield normpath(join(self.start, relpath(path, self._cwd)))
        folder, name = os.path.split(path)
        spellings = dict.fromkeys([path, join(self._real(folder), name), self._real(path)])
        for mount in self._mounts:
            # Gramine follows no link to another mount, and compares URIs as text.
            if mount.path == mount.source and not sought:
                continue
            for base in self._bases if mount.type != "tmpfs" else ():
                source = normpath(join(base, mount.source))
                for top in dict.fromkeys([source, self._real(source)]):
                    below = (relpath(one, top) for one in spellings if under(one, top))
                    yield from (normpath(join(mount.path, rest)) for rest in below)

    def _mount_of(self, path: str, before: Key | None = None) -> _Mount | None:
        """A later mount hides an earlier one."""
        mounts = takewhile(lambda mount: mount.key != before, self._mounts)
        return next((m for m in reversed(list(mounts)) if under(path, m.path)), None)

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
                # Trusting a folder leaves out the folders that it has links to.
                if kind == "trusted" and entry != uri and self._is_link(str(entry)):
                    break
        return Cover("allowed", ("sgx", "file_check_policy")) if self._open else None


def find_in(root: Root, paths: list[str]) -> Found:
    """What is at the first of these that exists. Gramine itself need not be installed."""
    if root.is_image and (is_kernel_path(paths[0]) or paths[0] == HOSTS_COPY):
        return "unknown"
    for path in paths:
        if root.exists(path):
            return "folder" if root.isdir(path) else "file"
    if own := _RUNTIME_FOLDER.search(paths[0]):
        if not own[1] or "{{" in own[1]:
            return "unknown" if own[1] else "folder"
        return "file" if C_LIBRARY.search(own[1]) or _BESIDE_IT.search(own[1]) else "absent"
    may_come = re.search(r"\{\{|/gramine/(runtime|libsysdb)", paths[0])
    return "unknown" if may_come or MADE_BY_STEPS.search(paths[0]) else "absent"


def is_host_file(path: str) -> bool:
    return path.startswith("/") and not is_kernel_path(path)


def _normal(uri: str) -> str:
    path = normpath(re.sub("^(file|dev):", "", uri).replace("\0", ""))
    return path[1:] if path.startswith("//") else path
