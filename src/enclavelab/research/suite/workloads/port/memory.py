"""Algorithms 1 and 2, with the sweeps of Figures 9 and 10."""

from collections.abc import Iterator
from itertools import product

from enclavelab.core.units import KIB, MIB, format_size
from enclavelab.research.suite import Case, Request, Workload, kernel_case
from enclavelab.research.suite.sizes import streaming_seconds


def _loops(request: Request) -> int:
    return 20 if request.quick else 500


def read(request: Request) -> Iterator[Case]:
    sizes = (2, 12) if request.quick else (1, 2, 4, 6, 8, 10, 12, 16, 20, 40, 60, 80)
    loops = _loops(request)
    for access, size in product(("read", "read-write"), (size * MIB for size in sizes)):
        yield kernel_case(
            "port/read",
            request,
            {"access": access, "bytes": size, "loops": loops, "seed": request.seed},
            point={"access": access, "buffer": format_size(size)},
            footprint_bytes=size,
            expected_seconds=streaming_seconds(size, loops),
        )


def split(request: Request) -> Iterator[Case]:
    sizes = (MIB,) if request.quick else (512 * KIB, MIB, 75 * MIB)
    loops = _loops(request)
    for size, percent in product(sizes, (10, 90) if request.quick else range(0, 101, 10)):
        inside = loops * percent // 100
        shares = {"inside_loops": inside, "outside_loops": loops - inside}
        yield kernel_case(
            "port/split",
            request,
            {"bytes": size, **shares, "seed": request.seed},
            point={"buffer": format_size(size), "inside": f"{percent}%"},
            footprint_bytes=2 * size,
            expected_seconds=streaming_seconds(size, loops),
        )


WORKLOADS = (
    Workload("port/read", "memory encryption, by working set", read, ("whole", "ported")),
    Workload("port/split", "memory encryption, by the share inside", split, ("whole", "ported")),
)
