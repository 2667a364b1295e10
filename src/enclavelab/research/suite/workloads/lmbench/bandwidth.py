"""Memory bandwidth: the paper's Figures 1 to 6."""

from collections.abc import Iterator
from functools import partial

from enclavelab.core.units import MIB, format_size
from enclavelab.research.suite import Case, Form, Request, Workload, kernel_case
from enclavelab.research.suite.sizes import streaming_seconds

_FORMS: tuple[Form, ...] = ("whole", "ported")
# How many buffers each needs, and what it does.
_OPERATIONS = {
    "read": (1, "reading every fourth integer"),
    "write": (1, "writing every fourth integer"),
    "read-write": (1, "reading and writing every fourth integer"),
    "bzero": (1, "zeroing"),
    "copy": (2, "copying every fourth integer"),
    "bcopy": (2, "copying"),
}


def cases(operation: str, request: Request) -> Iterator[Case]:
    buffers, _ = _OPERATIONS[operation]
    passes = 10 if request.quick else 100
    for mebibytes in (10,) if request.quick else (20, 40, 60, 80):
        footprint = mebibytes * MIB
        size = footprint // buffers
        yield kernel_case(
            "lmbench/bandwidth",
            request,
            {"operation": operation, "bytes": size, "passes": passes, "seed": request.seed},
            point={"buffer": format_size(size)},
            footprint_bytes=footprint,
            expected_seconds=streaming_seconds(footprint, passes),
        )


WORKLOADS = tuple(
    Workload(f"lmbench/{name}", f"memory encryption: {what}", partial(cases, name), _FORMS)
    for name, (_, what) in _OPERATIONS.items()
)
