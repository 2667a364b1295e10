"""Saving the perf maps in a /tmp that is about to be thrown away.

The supervisor uses this, so it imports only the standard library.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

_MOST_BYTES = 512 << 20


def keep_perf_maps(folder: Path, kept: str, since: float = 0) -> None:
    """Copy those that were written after the time `since` to `kept`, which is made if need be.

    The recorder judges a map by its owner and its age, so a copy has those of its original.
    """
    with suppress(OSError):
        for path in () if folder.is_symlink() else folder.glob("perf-*.map"):
            with suppress(OSError):
                _keep(path, Path(kept, path.name), since)


def _keep(path: Path, copy: Path, since: float) -> None:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as source:
        status = os.fstat(source.fileno())
        if not (stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and status.st_mtime >= since):
            return
        copy.parent.mkdir(0o700, exist_ok=True)
        with open(copy, "xb") as output:
            os.chown(copy, status.st_uid, -1)  # If that is refused, the copy stays empty.
            os.sendfile(output.fileno(), source.fileno(), 0, _MOST_BYTES)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
