"""Overheads by size, as geometric means over workloads: SGXGauge's Table 4.

Vanilla is the whole program on `native`, LibOS is the whole program on another backend, and ported
is the ported form there. Hardware counters are given as ratios too, where both sides have them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, geometric_mean
from typing import get_args

from enclavelab.measure.entries import weakest_basis
from enclavelab.research.suite.workload import ALL_SIZES
from enclavelab.results import Measurement
from enclavelab.results.analysis import Contrast, Overhead
from enclavelab.results.measurement import Entry

_EVICTIONS = "counts.epc_evictions"
_Pair = tuple[Entry, Entry]


def overheads(measurement: Measurement) -> list[Overhead]:
    """For the workloads that have sizes. One that lacks either side is left out of that row.

    Both sides ran the same program, so a port of a kernel is never set against an original.
    """
    cases: dict[tuple[str, str, str | None], list[Entry]] = defaultdict(list)
    for entry in measurement.results:
        if entry.workload and entry.size in ALL_SIZES and entry.samples and not entry.point:
            cases[entry.size or "", entry.workload, entry.original].append(entry)
    rows: dict[tuple[str, Contrast, str], list[_Pair]] = defaultdict(list)
    for (size, *_), entries in cases.items():
        for contrast, (above, below) in _pairs(entries):
            if slowdown(above, below):
                on = above.on if below.on in ("native", above.on) else f"{above.on}/{below.on}"
                rows[on, contrast, size].append((above, below))
    order = sorted(
        rows, key=lambda key: (key[0], get_args(Contrast).index(key[1]), ALL_SIZES.index(key[2]))
    )
    return [_row(*key, rows[key]) for key in order]


def slowdown(entry: Entry, baseline: Entry) -> float | None:
    """Of the medians. Throughput comes first, since some loads run for a fixed time."""
    if rates := _ratio(baseline, entry, "throughput"):
        return rates
    return _ratio(entry, baseline, "seconds")


def _pairs(entries: Sequence[Entry]) -> Iterator[tuple[Contrast, _Pair]]:
    vanillas = [each for each in entries if each.on == "native" and each.form == "whole"]
    shims = [each for each in entries if each.on != "native" and each.form == "whole"]
    ports = [each for each in entries if each.on != "native" and each.form == "ported"]
    for vanilla in vanillas:
        yield from (("ported over vanilla", (port, vanilla)) for port in ports)
        yield from (("LibOS over vanilla", (shim, vanilla)) for shim in shims)
    for shim in shims:
        # A ratio of two bases would have neither.
        yield from (("LibOS over ported", (shim, p)) for p in ports if p.basis == shim.basis)


def _row(on: str, contrast: Contrast, size: str, pairs: Sequence[_Pair]) -> Overhead:
    each = {above.workload or "": slowdown(above, below) or 1 for above, below in pairs}
    counters = {}
    for name in (name for name in pairs[0][0].summary if name.startswith("counters.")):
        ratios = [ratio for pair in pairs if (ratio := _ratio(*pair, name))]
        if len(ratios) == len(pairs):
            counters[name.removeprefix("counters.")] = geometric_mean(ratios)
    evictions, theirs = (_mean_evictions(side) for side in zip(*pairs, strict=True))
    return Overhead(
        on=on,
        basis=weakest_basis(above.basis for above, _ in pairs),
        contrast=contrast,
        size=size,
        run_time=geometric_mean(each.values()),
        workloads=each,
        counters=counters,
        evictions=evictions,
        eviction_ratio=evictions / theirs if evictions is not None and theirs else None,
    )


def _ratio(above: Entry, below: Entry, name: str) -> float | None:
    medians = [each.summary[name].median for each in (above, below) if name in each.summary]
    return medians[0] / medians[1] if len(medians) == 2 and min(medians) > 0 else None


def _mean_evictions(entries: Sequence[Entry]) -> float | None:
    """Arithmetic, since a workload that fits in the EPC has none."""
    if all(_EVICTIONS in entry.summary for entry in entries):
        return fmean(entry.summary[_EVICTIONS].median for entry in entries)
    return None
