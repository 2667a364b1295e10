"""The workloads of the paper on Security Service Engines.

Server and Database over their number of workers, and how they compare with real servers.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from enclavelab.core.units import KIB
from enclavelab.jobs import Job, Launch, Outcome
from enclavelab.profiles.recording import record
from enclavelab.research.suite.servers import PROGRAMS, Traffic, server_case, thread_sweep
from enclavelab.research.suite.workload import Case, CaseRequest, Workload, installed
from enclavelab.results.measurement import Sample

_PAGES = Traffic(1000, item_bytes=16 * KIB)
_QUERIES = Traffic(4000, item_bytes=2 * KIB, reads=0.5, skew=0)
_COMPARED = {
    **dict.fromkeys(("sse-server", "lighttpd", "nginx", "apache"), _PAGES),
    **dict.fromkeys(("sse-database", "memcached", "redis"), _QUERIES),
}
_COMPARED_THREADS = 4
_QUICKLY_COMPARED = ("sse-server", "lighttpd", "sse-database", "redis")


def lighttpd(request: CaseRequest) -> Iterator[Case]:
    """Figure 3: lighttpd over its number of processes, with exits and without."""
    traffic = Traffic(16 if request.quick else 10_000, item_bytes=16 * KIB, ab=True)
    return thread_sweep("lighttpd", request, traffic)


def _shortened(traffic: Traffic, request: CaseRequest) -> Traffic:
    if request.quick:
        return replace(traffic, operations=traffic.operations // 5, records=200)
    return traffic


def worker_cases(name: str, request: CaseRequest) -> Iterator[Case]:
    """Each worker has a client of its own."""
    for workers in (1, 4) if request.quick else (4, 8, 16, 32, 64):
        traffic = replace(_shortened(_COMPARED[name], request), connections=workers)
        yield server_case(name, request, traffic, workers, workers=workers)


def interactivity_cases(request: CaseRequest) -> Iterator[Case]:
    """Every server that is installed, under the same load as the program that stands for it."""
    for name in _QUICKLY_COMPARED if request.quick else _COMPARED:
        if all(map(installed, PROGRAMS[name])):
            # A shorter load would leave much of the time to starting up.
            load = replace(_COMPARED[name], connections=_COMPARED_THREADS)
            # Redis's other threads only help it to write, and spin when there is little to do.
            threads = None if name == "redis" else _COMPARED_THREADS
            case = server_case(name, request, load, threads, server=name)
            yield _with_recording(case, load.operations)


def _with_recording(case: Case, operations: int) -> Case:
    figures = cache(partial(_interactivity, case.job, operations))

    def read(sample: Sample, outcome: Outcome) -> Sample:
        return sample.model_copy(update={"extra": sample.extra | figures()})

    return replace(case, prepare=figures, read=read)


def _interactivity(job: Job, operations: int) -> dict[str, float]:
    """From one native recording, whatever backend the case runs on, and named to say so."""
    totals = record(job, job.cwd() / "native.profile", launch=Launch(output="capture")).totals
    busy_ns = totals.user_ns + totals.kernel_ns
    return {
        "native_syscalls_per_operation": totals.syscalls / operations,
        "native_syscalls_per_cpu_second": totals.syscalls * 1e9 / busy_ns,
        "native_syscall_share": totals.kernel_ns / busy_ns,
    }


WORKLOADS = [
    Workload(
        "sse/lighttpd",
        "responders that outnumber the cores",
        lighttpd,
        programs=(*PROGRAMS["lighttpd"], "ab"),
        description="Serves a 16 KB page from 1 to 8 processes, with exits and without.",
    ),
    Workload(
        "sse/server",
        "ten syscalls for each page",
        partial(worker_cases, "sse-server"),
        description="The paper's Algorithm 1, as a real program with 4 to 64 workers, serves a "
        "16 KB page.",
    ),
    Workload(
        "sse/database",
        "socket calls under locks",
        partial(worker_cases, "sse-database"),
        description="The paper's Algorithm 2, as a real program with 4 to 64 workers, gets and "
        "sets 2 KB. The size of its table is our choice.",
    ),
    Workload(
        "sse/interactivity",
        "syscall rates, beside real servers'",
        interactivity_cases,
        description="Records those two and each installed server natively, whatever the "
        "backend, and gives their rates of syscalls and their shares of time in "
        "them.",
    ),
]
