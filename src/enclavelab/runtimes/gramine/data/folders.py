"""What a data folder holds, as a program under Gramine would see it."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from os.path import join

from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.core.shared_folders import is_shared
from enclavelab.jobs.root import HOST, Root

RECORD = "enclavelab-copy.json"
"""The file that marks a folder as an encrypted copy."""


def stamp(found: os.stat_result) -> str:
    """It changes when the file is written."""
    return f"{found.st_size} {found.st_mtime_ns}"


def as_seen(paths: Iterable[str], root: Root) -> set[str]:
    """The program's names for paths of the host's. In an image it sees only those in a volume."""
    if not root.is_image:
        return set(paths)
    tops = [(each.target, os.path.realpath(each.source)) for each in root.volumes]
    return {
        os.path.normpath(join(name, os.path.relpath(path, source)))
        for path in paths
        for target, source in tops
        if under(path, source)
        for name in (target, root.realpath(target))
    }


def stems(path: str) -> Iterator[str]:
    """The files that this one may be a companion of, as shop.db-wal is of shop.db."""
    folder, name = os.path.split(path)
    return (join(folder, name[: cut.start()]) for cut in re.finditer(r"(?<=.)[-.]", name))


@dataclass
class Tree:
    files: dict[str, os.stat_result] = field(default_factory=dict)
    folders: dict[str, os.stat_result] = field(default_factory=dict)
    """Each after the one that holds it."""
    left_out: list[str] = field(default_factory=list)
    """Sockets, pipes, devices, and links to nothing, to a folder above or to a shared one."""
    links: list[str] = field(default_factory=list)
    """Those that were followed, and files that have several names."""

    def fingerprint(self) -> str:
        """It changes when a file does, and is empty if there is no file."""
        facts = sorted((path, of.st_size, of.st_mtime_ns) for path, of in self.files.items())
        return hashlib.sha256(ascii(facts).encode()).hexdigest() if facts else ""


def walk(tops: Iterable[str], skipped: Collection[str] = (), root: Root = HOST) -> Tree:
    """All that is at or below `tops`. Gramine takes a link for what it leads to."""
    tree = Tree()
    for _ in visit(tops, skipped, tree, root):
        pass
    return tree


def has_files(tops: Iterable[str], skipped: Collection[str] = (), root: Root = HOST) -> bool:
    return any(stat.S_ISREG(found.st_mode) for _, found in visit(tops, skipped, Tree(), root))


def visit(
    tops: Iterable[str], skipped: Collection[str], tree: Tree, root: Root, readable: bool = False
) -> Iterator[tuple[str, os.stat_result]]:
    """Fill `tree`, and yield each file and folder on the way, or only the `readable` ones."""
    waiting: list[tuple[str, tuple[str, ...]]] = [(r, ()) for r in tops if root.lexists(r)]
    while waiting:
        path, above = waiting.pop()
        try:
            is_link = root.islink(path)
            if is_link and not root.exists(path):
                tree.left_out.append(path)
                continue
            found = root.stat(path)
            if stat.S_ISREG(found.st_mode):
                if readable and not root.access(path, os.R_OK):
                    continue
                tree.files[path] = found
                tree.links += [path] if above and (is_link or found.st_nlink > 1) else []
                yield path, found
                continue
            real = root.realpath(path)
            strays = is_link and above and (real in above or is_shared(real, root))
            if strays or not stat.S_ISDIR(found.st_mode):
                tree.left_out.append(path)
            elif RECORD not in (names := root.listdir(path)):
                tree.folders[path] = found
                tree.links += [path] if above and is_link else []
                yield path, found
                kept = (
                    n for n in names if not (join(path, n) in skipped or join(real, n) in skipped)
                )
                waiting += [(join(path, name), (*above, real)) for name in kept]
        except FileNotFoundError:
            continue  # A running program removed it.
        except OSError as error:
            if not readable and os.path.basename(path) != "lost+found":
                raise BadInput(
                    f"Cannot read {path}: {(error.strerror or '').lower()}.",
                    "Run this as a user who can read all of the program's data.",
                ) from error
