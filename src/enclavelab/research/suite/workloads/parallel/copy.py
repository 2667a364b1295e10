"""The threaded copy: the paper's Figure 1 by size, and its Figure 2 by threads."""

from collections.abc import Iterator
from itertools import product

from enclavelab.core.units import KIB, MIB, format_size
from enclavelab.research.suite import Case, Request, Workload, kernel_case
from enclavelab.research.suite.servers import calling_cases
from enclavelab.research.suite.sizes import streaming_seconds

# The size of the buffer, and the syscalls that each thread makes after each copy.
_CONFIGURATIONS = {
    "compute-light": (2 * MIB, 0),
    "compute-heavy": (2 * MIB, 2),
    "memory-light": (8 * MIB, 0),
    "memory-heavy": (8 * MIB, 2),
}


def _cases(
    request: Request, point: dict[str, str], size: int, iterations: int, threads: int, calls: int
) -> Iterator[Case]:
    """The same copy, exit-based and exitless."""
    arguments = {"bytes": size, "iterations": iterations, "threads": threads, "calls": calls}
    case = kernel_case(
        "parallel/copy",
        request,
        {**arguments, "every": 1, "seed": request.seed, "folder": str(request.scratch)},
        point=point,
        # An encrypted file would be read from a cache inside the enclave.
        mounts={str(request.scratch): "allowed"},
        footprint_bytes=2 * size,
        expected_seconds=streaming_seconds(2 * size, iterations),
    )
    return calling_cases(case)


def by_threads(request: Request) -> Iterator[Case]:
    points = list(product(_CONFIGURATIONS, range(1, 9)))
    if request.quick:
        points = [("compute-heavy", 1), ("compute-heavy", 2)]
    for name, threads in points:
        size, calls = _CONFIGURATIONS[name]
        point = {"configuration": name, "threads": str(threads)}
        yield from _cases(request, point, size, 500 if request.quick else 10_000, threads, calls)


def by_size(request: Request) -> Iterator[Case]:
    sizes = [2 * MIB] if request.quick else [256 * KIB << doubling for doubling in range(11)]
    for size in sizes:
        iterations = (512 if request.quick else 4096) * MIB // size
        yield from _cases(request, {"buffer": format_size(size)}, size, iterations, 1, 0)


WORKLOADS = (
    Workload("parallel/copy", "threads, with memory encryption and syscalls", by_threads),
    Workload("parallel/copy-sizes", "the cache and the EPC, by a copy's size", by_size),
)
