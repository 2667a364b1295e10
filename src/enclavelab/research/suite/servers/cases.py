"""Servers' jobs as cases of the suite."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace

from enclavelab.research.suite.servers.catalogue import server_job
from enclavelab.research.suite.servers.traffic import Traffic
from enclavelab.research.suite.workload import Case, Request

# Rough, for the plan's expected time.
_START_SECONDS = 0.2
_OPERATIONS_A_SECOND = 50_000
_CONNECTIONS_A_SECOND = 10_000


def server_case(
    name: str, request: Request, traffic: Traffic, threads: int | None = None, /, **point: object
) -> Case:
    """The server in a folder of its own, with the request's seed."""
    folder = tempfile.mkdtemp(prefix=f"{name}-", dir=request.scratch)
    job = server_job(name, folder, replace(traffic, seed=request.seed), threads=threads)
    rate = _CONNECTIONS_A_SECOND if traffic.ab else _OPERATIONS_A_SECOND
    return Case(
        job,
        point={key: str(value) for key, value in point.items()},
        expected_seconds=_START_SECONDS + (traffic.operations + traffic.records) / rate,
    )


def calling_cases(case: Case) -> Iterator[Case]:
    """The case with exits, and without."""
    for calling in ("exit", "exitless"):
        yield replace(case, point={**case.point, "calling": calling}, changes={"calling": calling})


def thread_sweep(
    name: str, request: Request, traffic: Traffic, counts: Sequence[int] = range(1, 9)
) -> Iterator[Case]:
    """Each number of server threads, with exits and without. A quick sweep has the first."""
    for threads in counts[:1] if request.quick else counts:
        yield from calling_cases(server_case(name, request, traffic, threads, threads=threads))
