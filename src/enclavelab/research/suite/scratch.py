"""A folder for a command's files, which does not outlive it for long even after `kill -9`."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "enclavelab-bench-"
_LOCK = "in-use"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _remove_abandoned()
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX) as folder,
        open(Path(folder, "starting"), "w") as lock,
    ):
        # It takes its name only once it is held, so that no other command finds it unlocked.
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.rename(lock.name, Path(folder, _LOCK))
        yield Path(folder)


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid():
                with open(folder / _LOCK) as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
