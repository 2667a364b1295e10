"""The paths that the recordings used, merged, and as Gramine will name them."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from enclavelab.core.files import under
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import is_kernel_path

SHARED_MEMORY = "/dev/shm"


@dataclass(frozen=True)
class Use:
    directory: bool = False
    opened: bool = False
    written: bool = False
    """Or opened for writing, created, renamed or removed."""
    created: bool = False
    executed: bool = False
    size: int = 0

    def merged(self, other: "Use") -> "Use":
        return Use(**{name: max(mine, vars(other)[name]) for name, mine in vars(self).items()})


def under_any(path: str, folders: Iterable[str]) -> bool:
    return any(under(path, folder) for folder in folders)


def normal(path: str) -> str:
    """Gramine sees no symbolic links, so '..' only takes a name off."""
    return "/" + os.path.normpath(path).lstrip("/")


def is_library(path: str) -> bool:
    return bool(re.search(r"\.so(\.\d+)*$", path))


def used_paths(profiles: Sequence[Profile]) -> dict[str, Use]:
    """In the order of first use. A path that no call found is left out."""
    uses: dict[str, Use] = {}
    for file in (file for profile in profiles for file in profile.files):
        if not (file.path.startswith("/") and (file.found or file.written)):
            continue
        path, written = normal(file.path), file.written or file.writable
        if written and "/__pycache__" in path:
            continue  # The manifest tells Python to write no bytecode.
        directory = file.directory or os.path.isdir(path)
        use = Use(directory, file.opened, written, file.created, file.executed, file.size)
        uses[path] = use.merged(uses.get(path, use))
    return uses | _through_links(uses)


def _through_links(uses: dict[str, Use]) -> dict[str, Use]:
    """Where the program resolved a link, under Gramine it will keep the link's name."""
    further = {}
    for link in uses:
        if is_kernel_path(link) or not os.path.islink(link):
            continue
        target = os.path.realpath(link)
        for path, use in uses.items():
            if under(path, target) and target != "/":
                alias = link + path.removeprefix(target)
                # A library is found by the name that the loader used, and by no other.
                use = replace(use, executed=use.executed and not is_library(path))
                further[alias] = use.merged(uses.get(alias, use))
    return further
