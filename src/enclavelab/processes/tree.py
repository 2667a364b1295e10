"""A process's descendants and what they have used, from /proc.

The supervisor uses this too, so it needs only the standard library. Any process may vanish
between two reads; it then counts for nothing.

A running server's exited children count in ticks of 10 ms, and those of a parent that ignores
SIGCHLD are lost. Peak memory is the largest process's peak or the largest sampled sum, in which a
shared page counts once for each process.
"""

import os
import signal
import time

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# Positions in /proc/PID/stat, counted from the field after the program's name.
_PARENT, _CHILDREN_USER_TICKS, _CHILDREN_SYSTEM_TICKS = 1, 13, 14
_CPUCLOCK_SCHED = 2
_ATTEMPTS = 5


def descendants(root: int) -> list[int]:
    """Every process below `root`, parents first."""
    # The children files need CONFIG_PROC_CHILDREN. Without them, every process must be read.
    has_lists = os.path.exists("/proc/thread-self/children")
    by_parent = None if has_lists else children_by_parent()
    found = [root]
    for pid in found:
        found.extend(_children(pid) if by_parent is None else by_parent.get(pid, []))
    return list(dict.fromkeys(found[1:]))


def children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if fields := _stat(pid):
            children.setdefault(int(fields[_PARENT]), []).append(pid)
    return children


def cpu_seconds(root: int) -> float:
    """The CPU time so far of everything below `root`, running or reaped.

    It is exact to the nanosecond for a running process, and to a clock tick for reaped ones.
    """
    for _ in range(_ATTEMPTS):
        pids = descendants(root)
        total = _reaped_seconds(root) + sum(_reaped_seconds(p) + own_cpu_seconds(p) for p in pids)
        # A process reaped meanwhile moved its time to its parent, and may have been missed.
        if set(pids) <= set(descendants(root)):
            break
    return total


def own_cpu_seconds(pid: int) -> float:
    """The CPU time of all of a process's threads, from the clock of clock_getcpuclockid(3)."""
    try:
        return time.clock_gettime_ns(~pid << 3 | _CPUCLOCK_SCHED) / 1e9
    except OSError:
        return 0.0


class Peaks:
    """The most that a tree was seen to use at once."""

    def __init__(self) -> None:
        self.resident_bytes = 0
        self.threads = 0
        self.ignores_children = False

    def sample(self, root: int) -> None:
        statuses = [_status(pid) for pid in descendants(root)]
        # Pages that processes share count once for each; smaps would tell, but stalls the target.
        resident = sum(_bytes(status, b"VmRSS") for status in statuses)
        high_water = (_bytes(status, b"VmHWM") for status in statuses)
        self.resident_bytes = max(self.resident_bytes, resident, *high_water)
        self.threads = max(self.threads, sum(int(each.get(b"Threads", 0)) for each in statuses))
        self.ignores_children |= any(
            int(status.get(b"SigIgn", b"0"), 16) >> (signal.SIGCHLD - 1) & 1 for status in statuses
        )


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [
        int(child) for tid in threads for child in _read(f"/proc/{pid}/task/{tid}/children").split()
    ]


def _stat(pid: int) -> list[bytes]:
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _status(pid: int) -> dict[bytes, bytes]:
    rows = (line.partition(b":") for line in _read(f"/proc/{pid}/status").splitlines())
    return {name: value for name, _, value in rows}


def _bytes(status: dict[bytes, bytes], name: bytes) -> int:
    return int(status.get(name, b"0").split()[0]) * 1024


def _reaped_seconds(pid: int) -> float:
    ticks = _stat(pid)[_CHILDREN_USER_TICKS : _CHILDREN_SYSTEM_TICKS + 1]
    return sum(map(int, ticks)) / _TICKS_PER_SECOND
