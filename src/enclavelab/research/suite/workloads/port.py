"""The algorithms of "Port or Shim?" (Hasan, Riley and Ponomarev, IISWC 2020).

They are its Algorithms 1 to 4 in order, with the sweeps of Figures 9 to 12.
"""

from collections.abc import Iterable, Iterator
from itertools import product

from enclavelab.core.units import KIB, MIB, format_size
from enclavelab.research.suite.kernels import kernel_case
from enclavelab.research.suite.workload import (
    ALL_FORMS,
    Case,
    CaseRequest,
    Workload,
    streaming_seconds,
)

INTS_PER_READ = tuple(2**power for power in range(18, -1, -1))
READ_MIB = (1, 2, 4, 6, 8, 10, 12, 16, 20, 40, 60, 80)
ACCESSES = ("read", "read-write")
_INT_BYTES = 4
_CALL_SECONDS = 3e-8


def _loops(request: CaseRequest) -> int:
    return 20 if request.quick else 500


def read(request: CaseRequest) -> Iterator[Case]:
    sizes = (2, 12) if request.quick else READ_MIB
    loops = _loops(request)
    for access, size in product(ACCESSES, (size * MIB for size in sizes)):
        yield kernel_case(
            "port/read",
            request,
            {"access": access, "bytes": size, "loops": loops},
            point={"access": access, "buffer": format_size(size)},
            footprint_bytes=size,
            expected_seconds=streaming_seconds(size, loops),
        )


def split(request: CaseRequest) -> Iterator[Case]:
    sizes = (MIB,) if request.quick else (512 * KIB, MIB, 75 * MIB)
    loops = _loops(request)
    for size, percent in product(sizes, (10, 90) if request.quick else range(0, 101, 10)):
        inside = loops * percent // 100
        shares = {"inside_loops": inside, "outside_loops": loops - inside}
        yield kernel_case(
            "port/split",
            request,
            {"bytes": size, **shares},
            point={"buffer": format_size(size), "inside": f"{percent}%"},
            footprint_bytes=2 * size,
            expected_seconds=streaming_seconds(size, loops),
        )


def ecalls(request: CaseRequest) -> Iterator[Case]:
    size, loops = 4 * MIB, 1 if request.quick else 10
    for ints in (2**18, 64) if request.quick else INTS_PER_READ:
        calls = loops * size // _INT_BYTES // ints
        yield kernel_case(
            "port/ecalls",
            request,
            {"bytes": size, "loops": loops, "ints_per_read": ints},
            point={"ints_per_read": str(ints)},
            footprint_bytes=size,
            expected_seconds=streaming_seconds(size, loops) + calls * _CALL_SECONDS,
        )


def _combined(
    request: CaseRequest, inside_loops: int, outside_loops: Iterable[int], sweep: Iterable[int]
) -> Iterator[Case]:
    # The quick suite's EPC is smaller than the paper's buffer, and paging is not the subject.
    inside, outside = 2 * MIB, (12 if request.quick else 64) * MIB
    for loops, ints in product(outside_loops, sweep):
        calls = inside_loops * inside // _INT_BYTES // ints
        sizes = {"inside_bytes": inside, "inside_loops": inside_loops, "outside_bytes": outside}
        point = {"outside_loops": str(loops), "ints_per_read": str(ints)}
        yield kernel_case(
            "port/combined",
            request,
            {**sizes, **point},
            point=point,
            footprint_bytes=inside + outside,
            expected_seconds=streaming_seconds(outside, loops) + calls * _CALL_SECONDS,
        )


def combined(request: CaseRequest) -> Iterator[Case]:
    if request.quick:
        return _combined(request, 1, (100,), (2**18, 4))
    return _combined(request, 10, (1000, 2000), INTS_PER_READ)


def crossover(request: CaseRequest) -> Iterator[Case]:
    """A tenth of the loops on both sides, and only the points that bracket a tie."""
    if request.quick:
        return _combined(request, 1, (10,), (2**18, 16))
    return _combined(request, 1, (100, 200), (2**18, 16, 4, 2, 1))


def longer(request: CaseRequest) -> Iterator[Case]:
    """The paper's 3,000 to 7,000 loops, cut to a tenth. Their ties need more loops inside."""
    if request.quick:
        return _combined(request, 1, (30,), (2**18, 16))
    return _combined(request, 4, range(300, 701, 100), (2**18, 4, 1))


WORKLOADS = [
    Workload(
        "port/read",
        "memory encryption, by working set",
        read,
        ("whole", "ported"),
        description="Algorithm 1 makes 500 loops over 1 to 80 MiB. The paper does not list the "
        "sizes, so they are ours.",
    ),
    Workload(
        "port/split",
        "memory encryption, by the share inside",
        split,
        ("whole", "ported"),
        description="Algorithm 2 makes 0 to 100% of its loops inside. The whole form holds both "
        "buffers inside, and two of 75 MiB do not fit in an EPC of 92 MiB.",
    ),
    Workload(
        "port/ecalls",
        "ECALLs",
        ecalls,
        ALL_FORMS,
        description="Algorithm 3 reads 4 MiB ten times, with ever fewer integers for each ECALL.",
    ),
    Workload(
        "port/combined",
        "ECALLs against memory encryption",
        combined,
        ALL_FORMS,
        description="Algorithm 4 loops over 64 MiB outside, and then over 2 MiB inside. The "
        "whole form is run at every step, where the paper draws one flat line.",
    ),
    Workload(
        "port/crossover",
        "as port/combined, with a tenth of the work",
        crossover,
        ALL_FORMS,
        description="Run it whole and ported to find the number of ECALLs at which the two tie. "
        "The tie comes at a tenth of the paper's ECALLs, but at the same rate.",
    ),
    Workload(
        "port/longer",
        "as port/crossover, with more loops outside",
        longer,
        ALL_FORMS,
        description="Makes a tenth of the paper's 3,000 to 7,000 loops outside.",
    ),
]
