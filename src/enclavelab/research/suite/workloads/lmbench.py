"""The LMbench tests of "Port or Shim?" (Hasan, Riley and Ponomarev, IISWC 2020).

The latencies of random numbers and of syscalls are its Figures 7 and 8.
"""

from collections.abc import Iterator
from functools import partial

from enclavelab.core.units import MIB, format_size
from enclavelab.research.suite.kernels import kernel_case
from enclavelab.research.suite.workload import (
    ALL_FORMS,
    Case,
    CaseRequest,
    Form,
    Workload,
    streaming_seconds,
)

_FORMS: tuple[Form, ...] = ("whole", "ported")
BANDWIDTH_MIB = (20, 40, 60, 80)
SYSCALLS = ("getppid", "read", "write", "stat", "fstat", "open-close")
# How many buffers each needs, and what it does.
OPERATIONS = {
    "read": (1, "reading every fourth integer"),
    "write": (1, "writing every fourth integer"),
    "read-write": (1, "reading and writing every fourth integer"),
    "bzero": (1, "zeroing"),
    "copy": (2, "copying every fourth integer"),
    "bcopy": (2, "copying"),
}


def bandwidth(operation: str, request: CaseRequest) -> Iterator[Case]:
    """Memory bandwidth: the paper's Figures 1 to 6."""
    buffers, _ = OPERATIONS[operation]
    passes = 10 if request.quick else 100
    for mebibytes in (10,) if request.quick else BANDWIDTH_MIB:
        footprint = mebibytes * MIB
        size = footprint // buffers
        yield kernel_case(
            "lmbench/bandwidth",
            request,
            {"operation": operation, "bytes": size, "passes": passes},
            point={"buffer": format_size(size)},
            footprint_bytes=footprint,
            expected_seconds=streaming_seconds(footprint, passes),
        )


def rand(request: CaseRequest) -> Iterator[Case]:
    count = 5_000_000 if request.quick else 100_000_000
    for operation in ("drand48", "lrand48"):
        yield kernel_case(
            "lmbench/rand",
            request,
            {"operation": operation, "count": count},
            point={"operation": operation},
            expected_seconds=count * 1e-8,
        )


def syscall(request: CaseRequest) -> Iterator[Case]:
    count, folder = 5_000 if request.quick else 200_000, str(request.scratch)
    for operation in SYSCALLS:
        yield kernel_case(
            "lmbench/syscall",
            request,
            {"operation": operation, "count": count, "folder": folder},
            point={"operation": operation},
            # A port does not protect its files either.
            mounts={folder: "allowed"},
            expected_seconds=0.01 + count * 1e-6,
        )


WORKLOADS = [
    *(
        Workload(
            f"lmbench/{name}",
            f"memory encryption: {what}",
            partial(bandwidth, name),
            _FORMS,
            description="Makes 100 passes over 20 to 80 MiB, as in Figures 1 to 6 of the paper.",
        )
        for name, (_, what) in OPERATIONS.items()
    ),
    Workload(
        "lmbench/rand",
        "the processor alone",
        rand,
        _FORMS,
        description="Times `drand48` and `lrand48`, as in Figure 7.",
    ),
    Workload(
        "lmbench/syscall",
        "OCALLs, and what a library OS answers itself",
        syscall,
        ALL_FORMS,
        description="Times getppid, read, write, stat, fstat, and open with close, as in Figure "
        "8. A port makes an OCALL for each, whereas Gramine answers most of them "
        "inside.",
    ),
]
