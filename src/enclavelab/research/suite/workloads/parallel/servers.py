"""Real servers over their number of threads, with exits and without."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from enclavelab.core.units import KIB
from enclavelab.research.suite import Case, Request, Workload
from enclavelab.research.suite.servers import PROGRAMS, Traffic, thread_sweep

_TRAFFIC = {
    # The paper's 4,000,000 requests would take hours over the whole sweep. memcached gives each
    # connection to one thread, so there are enough for them all.
    "memcached": Traffic(100_000, connections=16, item_bytes=2 * KIB, skew=0),
    "apache": Traffic(10_000, connections=2, item_bytes=10 * KIB, ab=True),
    "nginx": Traffic(10_000, connections=4, item_bytes=10 * KIB, ab=True),
}


def cases(name: str, request: Request) -> Iterator[Case]:
    traffic = _TRAFFIC[name]
    if request.quick:
        traffic = replace(traffic, operations=8 if traffic.ab else 32, records=4)
    return thread_sweep(name, request, traffic)


WORKLOADS = [
    Workload(
        f"parallel/{name}",
        "server threads, with exits and without",
        partial(cases, name),
        programs=(*PROGRAMS[name], *(["ab"] if traffic.ab else [])),
    )
    for name, traffic in _TRAFFIC.items()
]
