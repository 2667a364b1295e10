"""The benchmark suite. A file workloads/GROUP/NAME.py that defines `WORKLOAD` adds to it."""

from enclavelab.bench.kernels import kernel_case, kernel_command, kernel_job, read_figures
from enclavelab.bench.registry import all_workloads, installed
from enclavelab.bench.running import bench, planned, run_plan
from enclavelab.bench.selection import select
from enclavelab.bench.sizes import ALL_SIZES, SIZES
from enclavelab.bench.workload import ALL_FORMS, Case, Form, Request, Unavailable, Workload

__all__ = [
    "ALL_FORMS",
    "ALL_SIZES",
    "SIZES",
    "Case",
    "Form",
    "Request",
    "Unavailable",
    "Workload",
    "all_workloads",
    "bench",
    "installed",
    "kernel_case",
    "kernel_command",
    "kernel_job",
    "planned",
    "read_figures",
    "run_plan",
    "select",
]
