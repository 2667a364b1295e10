"""Figure 3: lighttpd over its number of processes, with exits and without."""

from collections.abc import Iterator

from enclavelab.core.units import KIB
from enclavelab.research.suite import Case, Request, Workload
from enclavelab.research.suite.servers import PROGRAMS, Traffic, thread_sweep


def cases(request: Request) -> Iterator[Case]:
    traffic = Traffic(16 if request.quick else 10_000, item_bytes=16 * KIB, ab=True)
    return thread_sweep("lighttpd", request, traffic)


WORKLOAD = Workload(
    "sse/lighttpd",
    "responders that outnumber the cores",
    cases,
    programs=(*PROGRAMS["lighttpd"], "ab"),
)
