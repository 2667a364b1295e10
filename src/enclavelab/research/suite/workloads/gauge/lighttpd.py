"""The real lighttpd, on one thread, serving a 20 KB page to ab."""

from collections.abc import Iterator

from enclavelab.core.units import KIB
from enclavelab.research.suite import ALL_SIZES, Case, Request, Workload
from enclavelab.research.suite.servers import PROGRAMS, Traffic, calling_cases, server_case

_REQUESTS = {"low": 50_000, "medium": 60_000, "high": 70_000}
_CONCURRENCY = 16
_PROGRAMS = (*PROGRAMS["lighttpd"], "ab")


def _traffic(requests: int, connections: int) -> Traffic:
    return Traffic(requests, connections, item_bytes=20 * KIB, ab=True)


def cases(request: Request) -> Iterator[Case]:
    requests = _REQUESTS[request.level] // (100 if request.quick else 1)
    yield server_case("lighttpd", request, _traffic(requests, _CONCURRENCY))


def concurrency_cases(request: Request) -> Iterator[Case]:
    for connections in (1, _CONCURRENCY) if request.quick else (1, 2, 4, 8, _CONCURRENCY):
        traffic = _traffic(16 if request.quick else 10_000, connections)
        yield from calling_cases(server_case("lighttpd", request, traffic, connections=connections))


WORKLOADS = [
    Workload("gauge/lighttpd", "socket calls", cases, sizes=ALL_SIZES, programs=_PROGRAMS),
    Workload(
        "gauge/lighttpd-latency",
        "latency against concurrency, with exits and without",
        concurrency_cases,
        programs=_PROGRAMS,
    ),
]
