"""The workloads of D'Agostino and Khan's study of enclave parallelism (SEED 2021).

The threaded copy is its Figure 1 by size, and its Figure 2 by threads.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from enclavelab.core.units import KIB, MIB, format_size
from enclavelab.research.suite.kernels import kernel_case
from enclavelab.research.suite.servers import PROGRAMS, Traffic, calling_cases, thread_sweep
from enclavelab.research.suite.workload import Case, CaseRequest, Workload, streaming_seconds

COPY_BYTES = [256 * KIB << doubling for doubling in range(11)]
# The size of the buffer, and the syscalls that each thread makes after each copy.
CONFIGURATIONS = {
    "compute-light": (2 * MIB, 0),
    "compute-heavy": (2 * MIB, 2),
    "memory-light": (8 * MIB, 0),
    "memory-heavy": (8 * MIB, 2),
}

TRAFFIC = {
    # The paper's 4,000,000 requests would take hours over the whole sweep. memcached gives each
    # connection to one thread, so there are enough for them all.
    "memcached": Traffic(100_000, connections=16, item_bytes=2 * KIB, skew=0),
    "apache": Traffic(10_000, connections=2, item_bytes=10 * KIB, ab=True),
    "nginx": Traffic(10_000, connections=4, item_bytes=10 * KIB, ab=True),
}


def _copy(
    request: CaseRequest,
    point: dict[str, str],
    size: int,
    iterations: int,
    threads: int,
    calls: int,
) -> Iterator[Case]:
    """The same copy, exit-based and exitless."""
    arguments = {"bytes": size, "iterations": iterations, "threads": threads, "calls": calls}
    case = kernel_case(
        "parallel/copy",
        request,
        {**arguments, "every": 1, "folder": str(request.scratch)},
        point=point,
        # An encrypted file would be read from a cache inside the enclave.
        mounts={str(request.scratch): "allowed"},
        footprint_bytes=2 * size,
        expected_seconds=streaming_seconds(2 * size, iterations),
    )
    return calling_cases(case)


def by_threads(request: CaseRequest) -> Iterator[Case]:
    points = list(product(CONFIGURATIONS, range(1, 9)))
    if request.quick:
        points = [("compute-heavy", 1), ("compute-heavy", 2)]
    for name, threads in points:
        size, calls = CONFIGURATIONS[name]
        point = {"configuration": name, "threads": str(threads)}
        yield from _copy(request, point, size, 500 if request.quick else 10_000, threads, calls)


def by_size(request: CaseRequest) -> Iterator[Case]:
    sizes = [2 * MIB] if request.quick else COPY_BYTES
    for size in sizes:
        iterations = (512 if request.quick else 4096) * MIB // size
        yield from _copy(request, {"buffer": format_size(size)}, size, iterations, 1, 0)


def server(name: str, request: CaseRequest) -> Iterator[Case]:
    """Real servers over their number of threads, with exits and without."""
    traffic = TRAFFIC[name]
    if request.quick:
        traffic = replace(traffic, operations=8 if traffic.ab else 32, records=4)
    return thread_sweep(name, request, traffic)


WORKLOADS = [
    Workload(
        "parallel/copy",
        "threads, with memory encryption and syscalls",
        by_threads,
        description="One to eight threads copy 2 or 8 MiB, with syscalls and without. At 8 MiB "
        "ours misses the cache on every line, so it is much heavier than the "
        "paper's. With fewer than 8 hardware threads the curves bend sooner.",
    ),
    Workload(
        "parallel/copy-sizes",
        "the cache and the EPC, by a copy's size",
        by_size,
        description="One thread copies between two buffers of 256 KiB to 256 MiB each. The "
        "sizes are our choice.",
    ),
    *(
        Workload(
            f"parallel/{name}",
            "server threads, with exits and without",
            partial(server, name),
            programs=(*PROGRAMS[name], *(["ab"] if traffic.ab else [])),
            description="Runs the real server with 1 to 8 threads. With more threads and "
            "responders than cores, exitless calls can be far slower than exits.",
        )
        for name, traffic in TRAFFIC.items()
    ),
]
