"""The real memcached under a YCSB-style load: half reads and half updates, of Zipfian keys."""

from collections.abc import Iterator
from dataclasses import replace

from enclavelab.core.units import MIB
from enclavelab.jobs import Outcome
from enclavelab.research.suite import ALL_SIZES, Case, Request, Workload
from enclavelab.research.suite.servers import PROGRAMS, Traffic, server_case
from enclavelab.results.measurement import Sample

_PAPER_RECORDS = {"low": 50_000, "medium": 100_000, "high": 200_000}
_OPERATIONS = 800_000
_VALUE_BYTES = 1000  # YCSB's ten fields of 100
# What memcached 1.6 keeps resident: with no records, and for each (a slab chunk and a hash slot).
_EMPTY_BYTES = 6 * MIB
_RECORD_BYTES = 1184 + 8


def cases(request: Request) -> Iterator[Case]:
    if request.paper:
        records = _PAPER_RECORDS[request.level]
    else:
        records = max(1, (request.footprint_bytes - _EMPTY_BYTES) // _RECORD_BYTES)
    operations = 1000 if request.quick else _OPERATIONS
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


WORKLOAD = Workload(
    "gauge/memcached",
    "memory and socket calls",
    cases,
    sizes=ALL_SIZES,
    programs=PROGRAMS["memcached"],
)
