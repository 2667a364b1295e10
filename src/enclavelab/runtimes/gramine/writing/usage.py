"""The paths that the recordings used, merged, and as Gramine will name them."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from enclavelab.jobs.root import Root
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import is_kernel_path

SHARED_MEMORY = "/dev/shm"


@dataclass(frozen=True, slots=True)
class Use:
    directory: bool = False
    opened: bool = False
    written: bool = False
    """Or opened for writing, created, renamed or removed."""
    created: bool = False
    executed: bool = False
    size: int = 0

    def merged(self, other: "Use") -> "Use":
        return Use(*(max(getattr(self, name), getattr(other, name)) for name in self.__slots__))


def ancestors(path: str) -> Iterator[str]:
    """An absolute path, and then each folder above it."""
    while len(path) > 1:
        yield path
        path = path.rpartition("/")[0]
    yield "/"


def holder(path: str, folders: Collection[str]) -> str | None:
    """The longest of `folders` that is `path` or holds it, however many they are."""
    if not folders:
        return None
    while path and path not in folders:
        path = path.rpartition("/")[0]
    return path or ("/" if "/" in folders else None)


def normal(path: str) -> str:
    """Gramine sees no symbolic links, so '..' only takes a name off."""
    return "/" + os.path.normpath(path).lstrip("/")


def is_library(path: str) -> bool:
    return ".so" in path and bool(re.search(r"\.so(\.\d+)*$", path))


def is_special(path: str, root: Root) -> bool:
    """A socket, pipe or device, which Gramine cannot take from the host's files."""
    return not (root.isfile(path) or root.isdir(path)) and root.exists(path)


def is_unnamed(path: str, root: Root) -> bool:
    """The recorder's name for an O_TMPFILE. All that it shows is that its folder is written."""
    return path.endswith("/(unnamed)") and not root.lexists(path)


def used_paths(profiles: Sequence[Profile]) -> dict[str, Use]:
    """In the order of first use. A path that no call found is left out."""
    uses: dict[str, Use] = {}
    root = profiles[0].root
    for file in (file for profile in profiles for file in profile.files):
        if not (file.path.startswith("/") and (file.found or file.written)):
            continue
        path, written = normal(file.path), file.written or file.writable
        if written and "/__pycache__" in path:
            continue  # The manifest tells Python to write no bytecode.
        directory = file.directory or root.isdir(path)
        use = Use(directory, file.opened, written, file.created, file.executed, file.size)
        uses[path] = use.merged(uses[path]) if path in uses else use
    return uses | _through_links(uses, root)


def _through_links(uses: dict[str, Use], root: Root) -> dict[str, Use]:
    """Where the program resolved a link, under Gramine it will keep the link's name."""
    links: dict[str, list[str]] = {}
    for link in uses:
        if root.islink(link) and not is_kernel_path(link):
            links.setdefault(root.realpath(link), []).append(link)
    links.pop("/", None)
    further = {}
    for path, use in uses.items():
        for target in filter(links.__contains__, ancestors(path) if holder(path, links) else ()):
            # A library is found by the name that the loader used, and by no other.
            same = replace(use, executed=use.executed and not is_library(path))
            for alias in (link + path.removeprefix(target) for link in links[target]):
                further[alias] = same.merged(uses.get(alias, same))
    return further
