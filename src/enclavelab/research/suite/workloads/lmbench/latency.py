"""The latency of random numbers and of syscalls: the paper's Figures 7 and 8."""

from collections.abc import Iterator

from enclavelab.research.suite import ALL_FORMS, Case, Request, Workload, kernel_case


def rand(request: Request) -> Iterator[Case]:
    count = 5_000_000 if request.quick else 100_000_000
    for operation in ("drand48", "lrand48"):
        yield kernel_case(
            "lmbench/rand",
            request,
            {"operation": operation, "count": count, "seed": request.seed},
            point={"operation": operation},
            expected_seconds=count * 1e-8,
        )


def syscall(request: Request) -> Iterator[Case]:
    count, folder = 5_000 if request.quick else 200_000, str(request.scratch)
    for operation in ("getppid", "read", "write", "stat", "fstat", "open-close"):
        yield kernel_case(
            "lmbench/syscall",
            request,
            {"operation": operation, "count": count, "seed": request.seed, "folder": folder},
            point={"operation": operation},
            # A port does not protect its files either.
            mounts={folder: "allowed"},
            expected_seconds=0.01 + count * 1e-6,
        )


WORKLOADS = (
    Workload("lmbench/rand", "the processor alone", rand, ("whole", "ported")),
    Workload("lmbench/syscall", "OCALLs, and what a library OS answers itself", syscall, ALL_FORMS),
)
