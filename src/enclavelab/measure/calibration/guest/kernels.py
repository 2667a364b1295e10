"""The microbenchmarks of a guest, as a script: KERNEL COUNT BYTES PATH.

It prints the median nanoseconds of one operation, by the wall clock, since what a guest adds is
mostly waiting. It imports nothing of enclavelab, so that a recording holds little else.
"""

import mmap
import os
import sys
import time
from collections.abc import Callable

_BATCHES = 10
# Longer than any halt polling, so that the vCPU halts.
_SLEEP_SECONDS = 0.001

Operation = Callable[[], object]


def _arithmetic(size: int, path: str) -> Operation:
    return lambda: sum(range(10_000))


def _sleep(size: int, path: str) -> Operation:
    return lambda: time.sleep(_SLEEP_SECONDS)


def _ping_pong(size: int, path: str) -> Operation:
    """A byte to a process on another vCPU, and back."""
    first, *_, last = sorted(os.sched_getaffinity(0))
    (there, to_there), (back, to_back) = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(to_there)
        os.sched_setaffinity(0, {last})
        while os.read(there, 1):
            os.write(to_back, b"x")
        os._exit(0)
    os.close(to_back)
    os.sched_setaffinity(0, {first})
    return lambda: os.write(to_there, b"x") and os.read(back, 1)


def _direct_read(size: int, path: str) -> Operation:
    file, aligned = os.open(path, os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, size)
    return lambda: os.preadv(file, [aligned], 0)


def _main(kernel: str, count: str, size: str, path: str) -> None:
    kernels = {
        "arithmetic": _arithmetic,
        "sleep": _sleep,
        "ping-pong": _ping_pong,
        "direct-read": _direct_read,
    }
    operation, each, times = kernels[kernel](int(size), path), max(int(count) // _BATCHES, 1), []
    for _ in range(_BATCHES):
        start = time.perf_counter_ns()
        for _ in range(each):
            operation()
        times.append((time.perf_counter_ns() - start) / each)
    print(sorted(times)[_BATCHES // 2])


if __name__ == "__main__":
    _main(*sys.argv[1:])
