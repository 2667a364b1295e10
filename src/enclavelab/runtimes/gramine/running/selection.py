"""Which of a folder's files go into a run's encrypted copy."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from enclavelab.core.units import MIB
from enclavelab.runtimes.gramine.data.folders import RECORD, is_shared

MOST_BYTES, MOST_ENTRIES = 64 * MIB, 2_000
"""Of a folder that is taken whole. Every run converts it again."""

Entry = tuple[Path, os.stat_result]


def is_small(top: Path, skipped: Collection[Path]) -> bool:
    size = 0
    for count, (_, status) in enumerate(everything([top], skipped), 1):
        size += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if count > MOST_ENTRIES or size > MOST_BYTES:
            return False
    return True


def everything(tops: Iterable[Path], skipped: Collection[Path]) -> Iterator[Entry]:
    """All that can be read. Gramine takes a link for what it leads to."""
    waiting: list[tuple[Path, tuple[Path, ...]]] = [(top, ()) for top in tops]
    while waiting:
        path, above = waiting.pop()
        with suppress(OSError):
            if path.is_file() and os.access(path, os.R_OK):
                yield path, path.stat()
            elif path.is_dir():
                real, names = path.resolve(), os.listdir(path)
                strays = above and path.is_symlink() and (real in above or is_shared(str(real)))
                if not strays and RECORD not in names:
                    yield path, path.stat()
                    kept = (n for n in names if not (path / n in skipped or real / n in skipped))
                    waiting += [(path / name, (*above, real)) for name in kept]


def companions(files: Collection[Path]) -> Iterator[Path]:
    """The files that are named after one beside them: shop.db has shop.db-wal and shop.idx."""
    stems = {file.parent / file.stem for file in files}
    for folder in {file.parent for file in files}:
        with suppress(OSError):
            for path in folder.iterdir():
                longer = folder / path.stem, folder / path.name.rpartition("-")[0]
                is_alike = longer[0] in stems or any(each in files for each in longer)
                if is_alike and os.path.isfile(path):
                    yield path
