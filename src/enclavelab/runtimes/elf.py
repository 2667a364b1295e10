"""What a program or library needs in order to be loaded."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from enclavelab.jobs.root import HOST, Root

SYSTEM_LIBRARIES = ("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64")


@dataclass(frozen=True)
class Linking:
    loader: str | None
    needed: tuple[str, ...]
    run_path: tuple[str, ...]


def linking(path: str, root: Root = HOST) -> Linking | None:
    """None for what cannot be read as an ELF file."""
    loader, needed, run_path = None, [], []
    try:
        with root.open(path) as file:
            for segment in ELFFile(file).iter_segments():
                if isinstance(segment, InterpSegment):
                    loader = segment.get_interp_name()
                elif isinstance(segment, DynamicSegment):
                    for tag in map(vars, segment.iter_tags()):
                        needed += [tag["needed"]] if "needed" in tag else []
                        run_path += tag.get("runpath", tag.get("rpath", "")).split(":")
    except (OSError, ELFError, ValueError):
        return None
    origin = os.path.dirname(path)
    folders = (f.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for f in run_path)
    return Linking(loader, tuple(needed), tuple(f for f in folders if os.path.isabs(f)))


def dependencies(libraries: Iterable[str], search: Sequence[str], root: Root = HOST) -> set[str]:
    """All that `libraries` load in turn, at the paths where the loader would find them."""
    found: set[str] = set()
    waiting = list(libraries)
    while waiting:
        if not (links := linking(waiting.pop(), root)):
            continue
        for name in links.needed:
            # The library path comes before DT_RUNPATH but after DT_RPATH, so either may be used.
            for folders in (links.run_path, search):
                paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
                if (path := next(filter(root.isfile, paths), None)) and path not in found:
                    found.add(path)
                    waiting.append(path)
    return found
