"""A measurement's entries along an axis: their memory, or a value that was swept."""

import re
from collections.abc import Iterator, Sequence

from enclavelab.core.errors import BadInput
from enclavelab.core.grouping import grouped
from enclavelab.core.units import format_size, parse_size
from enclavelab.report import charts
from enclavelab.report.blocks.common import (
    MOST_LINES,
    MOST_POINTS,
    bases,
    ends,
    is_wide,
    scaled,
    sentences,
    shown_of,
    thinned,
)
from enclavelab.report.blocks.entries import SLOWDOWN, named, ratio_bases, slowdown
from enclavelab.report.charts import Axis, Point
from enclavelab.report.view import Chart, Drawing
from enclavelab.results.measurement import Entry

_MOST_CHARTS = 10
_PLAIN = re.compile(r"(-?[0-9]{1,18}(?:\.[0-9]+)?(?:e-?[0-9]{1,2})?)(%?)")
_Lines = dict[str, list[Entry]]


def cliff(entries: Sequence[Entry]) -> Iterator[Chart]:
    """Slowdown against the memory that each size asked for."""
    sized = [each for each in entries if each.size and each.footprint_bytes and each.comparison]
    lines, caption = _lines(sorted(sized, key=lambda each: each.footprint_bytes or 0), None)
    if not (shown := [entry for line in lines.values() for entry in line]):
        return
    footprints = [entry.footprint_bytes or 0 for entry in shown]
    unit, size = scaled("B", footprints)
    points = [
        _slowdown_at((entry.footprint_bytes or 0) / size, entry, name)
        for name, line in lines.items()
        for entry in line
    ]
    x = Axis(f"Memory asked for ({unit})", log=is_wide(footprints), zero=False)
    chart = charts.lines(points, x, Axis(SLOWDOWN, log=is_wide(map(slowdown, shown))))
    basis = ratio_bases(shown, entries)
    yield Chart("epc-cliff", "The EPC cliff", basis, _with_epc(chart, shown, size), caption)


def _with_epc(chart: Drawing, entries: Sequence[Entry], unit_bytes: float) -> Drawing:
    """Marked, if they all had the same one. A real enclave's is the machine's, not a setting."""
    epcs = {entry.settings.values["epc_bytes"] for entry in entries if entry.settings}
    if len(epcs) != 1 or not (epc := epcs.pop()):
        return chart
    emulated = all(entry.basis in ("emulated", "native") for entry in entries)
    label = f"{'EPC' if emulated else 'EPC, as set'}: {format_size(epc)}"
    return charts.marked(chart, label, x=epc / unit_bytes)


def sweeps(entries: Sequence[Entry]) -> Iterator[Chart]:
    """A chart for each workload that has a swept number."""
    swept = [
        (workload, name, group)
        for workload, group in grouped(entries, lambda entry: entry.workload).items()
        if (name := _swept_number(group))
    ]
    for number, (workload, name, group) in enumerate(swept[:_MOST_CHARTS], 1):
        last = number == _MOST_CHARTS
        more = shown_of(number, len(swept), "first sweeps") if last else ""
        yield from _sweep(f"sweep-{number}", workload, name, group, more)


def _sweep(
    slug: str, workload: str | None, name: str, entries: Sequence[Entry], more: str
) -> Iterator[Chart]:
    along = [entry for entry in entries if name in entry.point and entry.summary]
    places, unit = _numbers([entry.point[name] for entry in along])
    along.sort(key=lambda entry: places[entry.point[name]])
    metric, what, y_unit = "seconds", "Time", "s"
    if all("throughput" in entry.summary for entry in along):
        metric, what, y_unit = "throughput", "Throughput", "operations a second"
    compared = [entry for entry in along if entry.comparison]
    as_ratio = metric == "seconds" and len({entry.point[name] for entry in compared}) > 1
    lines, caption = _lines(compared if as_ratio else along, name)
    if not (shown := [entry for line in lines.values() for entry in line]):
        return
    y_unit, size = scaled(y_unit, (entry.median(metric) or 0 for entry in shown))

    def point(entry: Entry, series: str) -> Point:
        x, runs = places[entry.point[name]], entry.summary[metric]
        if as_ratio:
            return _slowdown_at(x, entry, series)
        return Point(x, runs.median / size, series, runs.min / size, runs.max / size, entry.name)

    points = [point(entry, series) for series, line in lines.items() for entry in line]
    whole = all(float(each.x).is_integer() for each in points)
    x = Axis(
        f"{name} ({unit})" if unit else name,
        log=is_wide(each.x for each in points),
        format="d" if whole else ",~r",
        zero=False,
    )
    y = Axis(SLOWDOWN if as_ratio else f"{what} ({y_unit})", log=is_wide(p.y for p in points))
    if max(each.y for each in points) >= 1e6:
        y = y._replace(format="~s")
    chart: Drawing = charts.lines(points, x, y)
    if workload and unit.endswith("B"):
        chart = _with_epc(chart, shown, parse_size(f"1 {unit}"))
    spread = "95% intervals" if as_ratio else "the lowest and the highest run"
    title = f"{'Slowdown' if as_ratio else what} against {name}"
    yield Chart(
        slug,
        f"{workload}: {title}" if workload else title,
        ratio_bases(shown, entries) if as_ratio else bases(entry.basis for entry in shown),
        chart,
        sentences(f"Medians, with {spread} where there are runs enough.", caption, more),
    )


def _slowdown_at(x: float, entry: Entry, series: str) -> Point:
    _, low, high = ends(entry.slowdown)
    return Point(x, slowdown(entry), series, low, high, entry.name)


def _lines(entries: Sequence[Entry], along: str | None) -> tuple[_Lines, str]:
    """Entries that differ only in a swept value, or else in size; and what was left out."""

    def words(entry: Entry) -> tuple[str, ...]:
        point = (f"{name}={value}" for name, value in entry.point.items() if name != along)
        parts = (entry.workload, entry.size if along else None, entry.form, *point)
        return (*filter(None, parts), f"on {entry.on}")

    found = {key: line for key, line in grouped(entries, words).items() if len(line) > 1}
    kept = list(found)
    if len(kept) > MOST_LINES:
        kept = sorted(kept, key=lambda key: -max(map(slowdown, found[key])))[:MOST_LINES]
    lines = {}
    for key in kept:
        own = [word for word in key if not all(word in other for other in kept)] or key[-1:]
        lines[named(" ".join(own), found[key][0].basis)] = thinned(found[key], MOST_POINTS)
    return lines, shown_of(len(kept), len(found), "slowest lines")


def _swept_number(entries: Sequence[Entry]) -> str | None:
    """The name of the swept value that is a number, and takes the most values."""
    pairs = (pair for entry in entries if entry.summary for pair in entry.point.items())
    counts = {
        name: len(_numbers([text for _, text in group])[0])
        for name, group in grouped(pairs, lambda pair: pair[0]).items()
    }
    return max((name for name in counts if counts[name] > 1), key=counts.__getitem__, default=None)


def _numbers(texts: Sequence[str]) -> tuple[dict[str, float], str]:
    """What each text stands for, and the unit. Nothing, unless all are numbers or all sizes."""
    plain = {text: match for text in texts if (match := _PLAIN.fullmatch(text))}
    if plain.keys() == set(texts):
        unit = "%" if any(match[2] for match in plain.values()) else ""
        return {text: float(match[1]) for text, match in plain.items()}, unit
    try:
        sizes = {text: float(parse_size(text)) for text in texts}
    except (BadInput, OverflowError):
        return {}, ""
    unit, size = scaled("B", [min(sizes.values())])
    return {text: number / size for text, number in sizes.items()}, unit
