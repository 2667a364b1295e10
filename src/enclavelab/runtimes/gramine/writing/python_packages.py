"""Which parts of Python's folders a program has no use for.

Gramine reads the whole list of trusted files as each process starts, in a time that grows faster
than the list. With every installed package in it, a server can take minutes to listen.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

from enclavelab.jobs.root import HOST, Root
from enclavelab.runtimes.gramine.writing.usage import Use, holder

_SITES = ("site-packages", "dist-packages")
_METADATA = (".dist-info", ".egg-info")
_CACHE = "__pycache__"


class _Installed(PathDistribution):
    """A distribution whose metadata is read within a root."""

    def __init__(self, folder: str, root: Root) -> None:
        super().__init__(Path(folder))
        self._folder, self._root = folder, root

    def read_text(self, filename: str | os.PathLike[str]) -> str | None:
        with suppress(OSError), self._root.open(os.path.join(self._folder, filename)) as file:
            return file.read().decode(errors="replace")
        return None


def unused_folders(roots: Collection[str], uses: Mapping[str, Use], root: Root = HOST) -> set[str]:
    """Below `roots`: Python's tests and editor, and packages neither imported nor required."""
    optional = {f"{top}/{name}" for top in roots for name in (*_SITES, "test", "idlelib")}
    # A virtual environment does not look at the packages of the Python behind it.
    seen = {*roots, *filter(None, (holder(path, optional) for path in uses))}
    packages = {path for site in seen if site.endswith(_SITES) for path in _entries(site, root)}
    read = {holder(path, packages) for path, use in uses.items() if not use.directory}
    # Python reads every .pth file, and to look for plug-ins is to read all the metadata.
    imported = {path for path in read if path and not path.endswith((*_METADATA, ".pth"))}
    unused = (optional - seen) | (packages - imported - _with_required(imported, packages, root))
    return set(filter(root.isdir, unused))


def _with_required(imported: set[str], packages: set[str], root: Root) -> set[str]:
    """All that was installed with those, and with the distributions that they always require."""
    owned: dict[str, set[str]] = {}
    required: dict[str, list[str]] = {}
    for path in (path for path in packages if path.endswith(_METADATA) and root.isdir(path)):
        site, folder = os.path.split(os.path.splitext(path)[0])
        name, distribution = _name(folder.partition("-")[0]), _Installed(path, root)
        owned.setdefault(name, {path}).update(f"{site}/{top}" for top in _tops(distribution))
        required[name] = [
            _name(each) for each in distribution.requires or () if "extra ==" not in each
        ]
    waiting, kept = [name for name, paths in owned.items() if paths & imported], set[str]()
    while waiting:
        name = waiting.pop()
        kept |= owned.pop(name, set())
        waiting += required.pop(name, [])
    return kept


def _entries(site: str, root: Root) -> Iterator[str]:
    names = root.listdir(site) if root.isdir(site) and root.access(site, os.R_OK) else []
    return (f"{site}/{name}" for name in names if name != _CACHE)


def _tops(distribution: Distribution) -> set[str]:
    """Its files and folders at the top of the site. Debian's packages have no RECORD."""
    listing = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
    return set(re.findall(r"(?m)^[^/,\n]+", listing))


def _name(text: str) -> str:
    """The distribution's name at the start of `text`, spelt as PEP 503 compares it."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", text)[0]).lower()
