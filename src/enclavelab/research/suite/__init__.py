"""The benchmark suite. A file workloads/GROUP/NAME.py that defines `WORKLOAD` adds to it."""

from enclavelab.research.suite.kernels import kernel_case, kernel_command, kernel_job, read_figures
from enclavelab.research.suite.registry import all_workloads, installed
from enclavelab.research.suite.running import bench, planned, run_plan
from enclavelab.research.suite.selection import select
from enclavelab.research.suite.sizes import ALL_SIZES, SIZES
from enclavelab.research.suite.workload import ALL_FORMS, Case, Form, Request, Unavailable, Workload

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
