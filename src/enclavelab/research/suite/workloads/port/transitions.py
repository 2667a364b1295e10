"""Algorithms 3 and 4, with the sweeps of Figures 11 and 12."""

from collections.abc import Iterable, Iterator
from itertools import product

from enclavelab.core.units import MIB
from enclavelab.research.suite import ALL_FORMS, Case, Request, Workload, kernel_case
from enclavelab.research.suite.sizes import streaming_seconds

_INTS_PER_READ = tuple(2**power for power in range(18, -1, -1))
_INT_BYTES = 4
_CALL_SECONDS = 3e-8


def ecalls(request: Request) -> Iterator[Case]:
    size, loops = 4 * MIB, 1 if request.quick else 10
    for ints in (2**18, 64) if request.quick else _INTS_PER_READ:
        calls = loops * size // _INT_BYTES // ints
        yield kernel_case(
            "port/ecalls",
            request,
            {"bytes": size, "loops": loops, "ints_per_read": ints, "seed": request.seed},
            point={"ints_per_read": str(ints)},
            footprint_bytes=size,
            expected_seconds=streaming_seconds(size, loops) + calls * _CALL_SECONDS,
        )


def _combined(
    request: Request, inside_loops: int, outside_loops: Iterable[int], sweep: Iterable[int]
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
            {**sizes, **point, "seed": request.seed},
            point=point,
            footprint_bytes=inside + outside,
            expected_seconds=streaming_seconds(outside, loops) + calls * _CALL_SECONDS,
        )


def combined(request: Request) -> Iterator[Case]:
    if request.quick:
        return _combined(request, 1, (100,), (2**18, 4))
    return _combined(request, 10, (1000, 2000), _INTS_PER_READ)


def crossover(request: Request) -> Iterator[Case]:
    """A tenth of the loops on both sides, and only the points that bracket a tie."""
    if request.quick:
        return _combined(request, 1, (10,), (2**18, 16))
    return _combined(request, 1, (100, 200), (2**18, 16, 4, 2, 1))


WORKLOADS = (
    Workload("port/ecalls", "ECALLs", ecalls, ALL_FORMS),
    Workload("port/combined", "ECALLs against memory encryption", combined, ALL_FORMS),
    Workload("port/crossover", "as port/combined, with a tenth of the work", crossover, ALL_FORMS),
)
