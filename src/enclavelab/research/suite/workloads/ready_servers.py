"""The system's own servers, each under the built-in load."""

from collections.abc import Iterator
from functools import partial

from enclavelab.research.suite.servers import PROGRAMS, Traffic, server_case
from enclavelab.research.suite.workload import Case, CaseRequest, Workload

_STRESSES = {
    "redis": "socket calls, from one thread",
    "memcached": "socket calls, from several threads",
    "nginx": "socket and file calls, from several processes",
    "apache": "socket and file calls, a thread for each connection",
    "lighttpd": "socket and file calls, from one thread",
}


def cases(name: str, request: CaseRequest) -> Iterator[Case]:
    yield server_case(name, request, Traffic(operations=1000) if request.quick else Traffic())


WORKLOADS = [
    Workload(
        f"servers/{name}",
        stresses,
        partial(cases, name),
        programs=PROGRAMS[name],
        description="The installed server answers 50,000 requests for 1 KB on 8 "
        "connections, and every reply is checked.",
    )
    for name, stresses in _STRESSES.items()
]
