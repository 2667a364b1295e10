"""The counts that a debug build of gramine-sgx keeps."""

import os
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from enclavelab.runtimes.launching.watch import Watch

_NAMES = {
    "enters": "EENTERs",
    "exits": "EEXITs",
    "async_exits": "AEXs",
    "sync_signals": "sync signals",
    "async_signals": "async signals",
}
_BLOCK = re.compile(
    r"Total SGX stats for process (?P<pid>\d+) -----\n"
    + "".join(rf".*# of {label}: +(?P<{name}>\d+)\n" for name, label in _NAMES.items())
)
_PATIENCE_SECONDS = 5


def built_with_statistics(loader: Path) -> bool:
    """A release build holds the message with which it refuses `sgx.enable_stats`."""
    with suppress(OSError):
        code = loader.read_bytes()
        return b"Total SGX stats" in code and b"is specified in non-debug mode" not in code
    return False


def read_counts(log: str) -> dict[str, int]:
    """Printing a block resets a process's counters, so the blocks add up."""
    counts: Counter[str] = Counter()
    for block in _BLOCK.finditer(log):
        counts.update({name: int(block[name]) for name in _NAMES})
    return dict(counts)


def ask_for_counts(watch: Watch) -> bool:
    """Have each running process print its block. False if one did not."""
    before, waiting = _printed(watch), set(filter(_catches_request, watch.pids()))
    for pid in waiting:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR1)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while waiting and time.monotonic() < deadline:
        time.sleep(0.002)
        waiting = waiting.intersection(watch.pids()).difference(_printed(watch) - before)
    return not waiting


def _printed(watch: Watch) -> Counter[int]:
    return Counter(int(block["pid"]) for block in _BLOCK.finditer(watch.log()))


def _catches_request(pid: int) -> bool:
    """SIGUSR1 would end a loader that does not."""
    with suppress(OSError):
        if caught := re.search(rb"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_bytes()):
            return bool(int(caught[1], 16) >> (signal.SIGUSR1 - 1) & 1)
    return False
