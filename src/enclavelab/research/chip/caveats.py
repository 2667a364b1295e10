"""What a reader must know before trusting a simulation's figures."""

from collections.abc import Iterator, Sequence

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted
from enclavelab.platforms.quantities import format_value
from enclavelab.research.chip.cases import ChipCase
from enclavelab.research.chip.designs import SOFTWARE
from enclavelab.research.chip.settings import WORKLOADS, defaults, spec_of
from enclavelab.results.simulation import Result

_CODE = "profile.syscall_code_bytes"
_QUEUES = {"mesh": "the mesh", "dram": "DRAM"}
_CLEAR_LEAD = 1.01


def unused_settings(names: Sequence[str], cases: Sequence[ChipCase]) -> Iterator[str]:
    workload = cases[0].workload.name
    for name in dict.fromkeys(names):
        if name in defaults(WORKLOADS) and not name.startswith(f"{workload}."):
            yield f"{name} has no effect, since the workload is {workload}."
        if name == "software.cluster" and all(case.design != SOFTWARE for case in cases):
            yield f"{name} has no effect, since only --design {SOFTWARE} reads it."


def assumed_code(cases: Sequence[ChipCase]) -> Iterator[str]:
    if cases[0].workload.profile is None:
        return
    said = "A recording does not hold the size of a syscall's code, which can decide the ranking."
    if _CODE in cases[0].point:
        yield f"{said} Each value of {_CODE} is an assumption."
    else:
        size = format_value(spec_of(_CODE), cases[0].values[_CODE])
        yield f"{said} It is assumed to be {size}. Try --sweep {_CODE}=1K,4K,16K."


def ahead_of_baseline(results: Sequence[Result]) -> Iterator[str]:
    """Why an enclave is faster than none, for the case with the largest such lead."""
    alike = grouped(results, lambda r: (r.workload, r.boundary, r.workers, *r.point.items()))
    leads = [
        (each, plain)
        for group in alike.values()
        for plain in group
        if plain.design == "bl" and plain.requests
        for each in group
        if each.throughput > _CLEAR_LEAD * plain.throughput > 0
        and _CLEAR_LEAD * each.misses.l1i < plain.misses.l1i
    ]
    if not leads:
        return
    best, plain = max(leads, key=lambda pair: pair[0].throughput / pair[1].throughput)
    ours, its = (each.misses.l1i / each.requests for each in (best, plain))
    yield (
        f"{best.design} is {best.throughput / plain.throughput - 1:.0%} faster than no enclave at "
        f"{counted(best.workers, 'worker')} ({best.workload}, {best.boundary}), because its "
        "responders bring caches that bl leaves idle. The code overflows one L1 instruction "
        f"cache, and split over two it misses {ours:,.0f} times a request instead of {its:,.0f}. "
        "This chip prefetches nothing, so a real one may show no such lead."
    )


def untimed_queues(results: Sequence[Result]) -> Iterator[str]:
    for key, name in _QUEUES.items():
        if affected := [each for each in results if each.memory[key]["untimed"]]:
            designs = ", ".join(dict.fromkeys(each.design for each in affected))
            yield (
                f"Queueing for {name} is understated in {counted(len(affected), 'case')} "
                f"({designs}), so throughput may be too high: some requests were too far behind "
                f"the newest to queue. --json counts them in memory.{key}.untimed."
            )
