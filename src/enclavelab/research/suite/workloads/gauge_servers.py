"""The real servers of SGXGauge."""

from collections.abc import Iterator
from dataclasses import replace

from enclavelab.core.units import KIB, MIB
from enclavelab.jobs import Outcome
from enclavelab.research.suite.servers import PROGRAMS, Traffic, calling_cases, server_case
from enclavelab.research.suite.workload import ALL_SIZES, Case, CaseRequest, Workload
from enclavelab.results.measurement import Sample

_CONCURRENCY = 16
_PROGRAMS = (*PROGRAMS["lighttpd"], "ab")

_OPERATIONS = 800_000
_VALUE_BYTES = 1000  # YCSB's ten fields of 100
# What memcached 1.6 keeps resident: with no records, and for each (a slab chunk and a hash slot).
_EMPTY_BYTES = 6 * MIB
_RECORD_BYTES = 1184 + 8


def _traffic(requests: int, connections: int) -> Traffic:
    """The paper does not give ab's options. Its Fig. 3 has the nine concurrencies of Graphene's
    `benchmark-http.sh`, which keeps connections alive."""
    return Traffic(requests, connections, item_bytes=20 * KIB, ab=True, keep_alive=True)


def lighttpd(request: CaseRequest) -> Iterator[Case]:
    """The real lighttpd, on one thread, serving a 20 KB page to ab."""
    requests = request.by_level(50_000, 60_000, 70_000)
    if request.quick:
        requests //= 20 if request.paper else 100
    yield server_case("lighttpd", request, _traffic(requests, _CONCURRENCY))


def concurrency_cases(request: CaseRequest) -> Iterator[Case]:
    for connections in (1, _CONCURRENCY) if request.quick else (2**n for n in range(9)):
        traffic = _traffic(16 if request.quick else 10_000, connections)
        yield from calling_cases(server_case("lighttpd", request, traffic, connections=connections))


def memcached(request: CaseRequest) -> Iterator[Case]:
    """The real memcached under a YCSB-style load: half reads and half updates, of Zipfian keys."""
    if request.paper:
        records = request.by_level(50_000, 100_000, 200_000)
    else:
        records = max(1, (request.footprint_bytes - _EMPTY_BYTES) // _RECORD_BYTES)
    operations = (50_000 if request.paper else 1000) if request.quick else _OPERATIONS
    traffic = Traffic(operations, item_bytes=_VALUE_BYTES, records=records)
    yield replace(
        server_case("memcached", request, traffic),
        footprint_bytes=_EMPTY_BYTES + records * _RECORD_BYTES,
        read=_with_footprint,
    )


def _with_footprint(sample: Sample, outcome: Outcome) -> Sample:
    if outcome.peak_resident_bytes is None:
        return sample
    extra = sample.extra | {"footprint_bytes": float(outcome.peak_resident_bytes)}
    return sample.model_copy(update={"extra": extra})


WORKLOADS = [
    Workload(
        "gauge/lighttpd",
        "socket calls",
        lighttpd,
        sizes=ALL_SIZES,
        programs=_PROGRAMS,
        description="Serves a 20 KB page to 16 kept-alive connections. The sizes are 50,000, "
        "60,000 and 70,000 requests, whatever the EPC.",
    ),
    Workload(
        "gauge/lighttpd-latency",
        "latency against concurrency, with exits and without",
        concurrency_cases,
        programs=_PROGRAMS,
        description="Serves that page to between 1 and 256 connections. The paper's switchless "
        "mode is Gramine's exitless one with 8 responders, which `--set "
        "responders=8` gives.",
    ),
    Workload(
        "gauge/memcached",
        "memory and socket calls",
        memcached,
        sizes=ALL_SIZES,
        programs=PROGRAMS["memcached"],
        description="Serves 800,000 reads and updates of 1,000 bytes, with as many records as "
        "fill the size.",
    ),
]
