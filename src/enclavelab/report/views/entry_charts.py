"""A measurement's entries side by side, or along their memory or a value that was swept."""

import re
from collections.abc import Iterable, Iterator, Sequence

from enclavelab.core.errors import BadInput
from enclavelab.core.grouping import grouped
from enclavelab.core.units import format_seconds, format_size, parse_size
from enclavelab.platforms import Settings
from enclavelab.report.charts import (
    MOST_BARS,
    MOST_LINES,
    MOST_POINTS,
    Axis,
    Bar,
    BarChart,
    Drawn,
    LineChart,
    Point,
    shown_of,
    thinned,
)
from enclavelab.report.text import sentences
from enclavelab.report.views.bases import bases
from enclavelab.report.views.ratios import SLOWDOWN
from enclavelab.results.measurement import Entry

_MOST_ROWS, _MOST_SERIES, _MOST_SWEEPS = 16, 4, 10
_SMALLEST_SHARE = 0.005
_PERCENTILES = ("mean", "p50", "p90", "p95", "p99", "p99.9")
_SPELLINGS = {"ocalls": "OCALLs", "ecalls": "ECALLs", "epc": "EPC", "llc": "LLC", "dtlb": "dTLB"}
_PLAIN = re.compile(r"(-?[0-9]{1,18}(?:\.[0-9]+)?(?:e-?[0-9]{1,2})?)(%?)")


def entry_charts(entries: Sequence[Entry], settings: Settings) -> list[Drawn]:
    sweeps = [chart for chart in _sweeps(entries) if chart.items]
    one_job = len({(entry.workload, entry.size) for entry in entries}) == 1
    speeds = _speeds(entries if one_job and not sweeps else [])
    others = _latencies(entries), _causes(entries, settings), _counters(entries)
    return [_slowdowns(entries), _cliff(entries), *sweeps, speeds, *others]


def slowdown(entry: Entry) -> float:
    """A baseline's is 1."""
    return entry.slowdown.estimate if entry.slowdown else 1


def _named(name: str, basis: str) -> str:
    """With the basis, unless the name says it already."""
    return name if name.endswith(basis) else f"{name} ({basis})"


def ratio_bases(compared: Sequence[Entry], entries: Sequence[Entry]) -> str:
    """A ratio rests on its baseline too, which is named unless it is a native run."""
    against = {entry.comparison.against for entry in compared if entry.comparison}
    below = (each.basis for each in entries if each.name in against and each.basis != "native")
    return bases([*(entry.basis for entry in compared), *below])


def added_cpu(entry: Entry, settings: Settings) -> list[tuple[str, float]]:
    """The seconds that were charged for each cause, the most first."""
    labels = settings.technology.cause_labels.items()
    added = ((label, entry.median(f"added_cpu_seconds.{cause}") or 0) for cause, label in labels)
    return sorted((each for each in added if each[1] > 0), key=lambda each: -each[1])


def _slowest(entries: Iterable[Entry], most: int) -> tuple[list[Entry], str, str]:
    """In their own order if they all fit; with their bases, and a sentence if they do not."""
    every = list(entries)
    shown = every if len(every) <= most else sorted(every, key=slowdown, reverse=True)[:most]
    return shown, bases(entry.basis for entry in shown), shown_of(most, len(every), "slowest")


def _speed(entries: Sequence[Entry]) -> tuple[str, Axis]:
    if all("throughput" in entry.summary for entry in entries):
        return "throughput", Axis("Throughput", "operations a second", log=None)
    return "seconds", Axis("Time", "s", log=None)


def _slowdowns(entries: Sequence[Entry]) -> BarChart:
    shown, _, some = _slowest((entry for entry in entries if entry.comparison), MOST_BARS)
    bars = [
        Bar(entry.name, ratio.estimate, entry.basis, ratio.low, ratio.high, f"against {to.against}")
        for entry in shown
        if (to := entry.comparison) and (ratio := entry.slowdown)
    ]
    lines = "Lines are 95% intervals."
    if all(bar.low is None for bar in bars):
        lines = "There are too few runs for intervals."
    axis, caption = (
        Axis(SLOWDOWN, log=None, mark=("baseline", 1)),
        sentences("Ratios of medians.", lines, some),
    )
    return BarChart("slowdown", "Slowdown", bars, axis, caption, basis=ratio_bases(shown, entries))


def _speeds(entries: Sequence[Entry]) -> BarChart:
    shown, basis, some = _slowest((entry for entry in entries if entry.summary), MOST_BARS)
    name, axis = _speed(shown)
    found = ((entry, entry.summary[name]) for entry in shown)
    bars = [Bar(entry.name, runs.median, entry.basis, runs.min, runs.max) for entry, runs in found]
    caption = sentences("Medians. Lines go from the lowest run to the highest.", some)
    return BarChart(axis.title.lower(), axis.title, bars, axis, caption, basis=basis)


def _latencies(entries: Sequence[Entry]) -> BarChart:
    having = (e for e in entries if any(e.median(f"latency.{name}") for name in _PERCENTILES))
    shown, basis, some = _slowest(having, _MOST_ROWS)
    bars = [
        Bar(name, seconds, _named(entry.name, entry.basis))
        for name in _PERCENTILES
        for entry in shown
        if (seconds := entry.median(f"latency.{name}"))
    ]
    title = "Latency percentiles" if any(bar.label != "mean" for bar in bars) else "Mean latency"
    if len(shown) > _MOST_SERIES:
        bars = [Bar(bar.series, bar.value, bar.label) for bar in bars]
    caption = sentences("As the load reported them; medians over the runs.", some)
    return BarChart("latency", title, bars, Axis("Latency", "s", log=None), caption, basis=basis)


def _causes(entries: Sequence[Entry], settings: Settings) -> BarChart:
    shown, basis, some = _slowest((e for e in entries if added_cpu(e, settings)), _MOST_ROWS)
    bars: list[Bar] = []
    for entry in shown:
        added = added_cpu(entry, settings)
        total = sum(seconds for _, seconds in added)
        bars += (Bar(entry.name, s / total, label, note=format_seconds(s)) for label, s in added)
    return BarChart(
        "causes",
        "Where the added CPU time goes",
        [bar for bar in bars if bar.value >= _SMALLEST_SHARE],
        Axis("Share of the CPU time that was charged (%)", format="%"),
        sentences("Causes below half a percent are left out.", some),
        "stacked",
        basis=basis,
    )


def _counters(entries: Sequence[Entry]) -> BarChart:
    def counts(entry: Entry) -> list[Bar]:
        return [
            Bar(entry.name, summary.median, _counter_name(name))
            for name, summary in entry.summary.items()
            if name.startswith(("counts.", "counters.")) and summary.median > 0
        ]

    shown, basis, some = _slowest(filter(counts, entries), MOST_BARS)
    tiles = [tile for entry in shown for tile in counts(entry)]
    axis = Axis("Events in a run", log=None, format="~s")
    if len(shown) == 1:
        caption = f"Medians on {shown[0].name}. Counts of zero are left out."
        bars = [Bar(tile.series, tile.value) for tile in tiles]
        return BarChart("counters", "Counters", bars, axis, caption, basis=basis)
    caption = "Medians. A blank is a count of zero, or one that the backend does not give."
    return BarChart(
        "counters", "Counters", tiles, axis, sentences(caption, some), "heat map", basis=basis
    )


def _counter_name(figure: str) -> str:
    words = figure.partition(".")[2].split("_")
    return " ".join(_SPELLINGS.get(word, word) for word in words)


def _cliff(entries: Sequence[Entry]) -> LineChart:
    """Slowdown against the memory that each size asked for."""
    sized = [each for each in entries if each.size and each.footprint_bytes and each.comparison]
    lines, caption = _lines(sorted(sized, key=lambda each: each.footprint_bytes or 0), None)
    shown = [entry for _, entry in lines]
    points = [_slowdown_at(entry.footprint_bytes or 0, entry, name) for name, entry in lines]
    x = Axis("Memory asked for", "B", log=None, zero=False, mark=_epc_mark(shown))
    y, basis = Axis(SLOWDOWN, log=None), ratio_bases(shown, entries)
    paged = any(each.settings.technology.has_epc for each in entries if each.settings)
    title = "The EPC cliff" if paged else "Slowdown by size"
    return LineChart("epc-cliff", title, points, x, y, caption, basis=basis)


def _epc_mark(entries: Sequence[Entry]) -> tuple[str, float] | None:
    """If they all had the same one. A real enclave's is the machine's, not a setting."""
    epcs = {entry.settings.values["epc_bytes"] for entry in entries if entry.settings}
    if len(epcs) != 1 or not (epc := epcs.pop()):
        return None
    emulated = all(entry.basis in ("emulated", "native") for entry in entries)
    return f"{'EPC' if emulated else 'EPC, as set'}: {format_size(epc)}", epc


def _sweeps(entries: Sequence[Entry]) -> Iterator[LineChart]:
    """A chart for each workload that has a swept number."""
    workloads = grouped(entries, lambda entry: entry.workload).values()
    swept = [(name, group) for group in workloads if (name := _swept_number(group))]
    for number, (name, group) in enumerate(swept[:_MOST_SWEEPS], 1):
        more = shown_of(number, len(swept), "first sweeps") if number == _MOST_SWEEPS else ""
        yield _sweep(f"sweep-{number}", name, group, more)


def _sweep(slug: str, name: str, entries: Sequence[Entry], more: str) -> LineChart:
    along = [entry for entry in entries if name in entry.point and entry.summary]
    places, unit = _numbers([entry.point[name] for entry in along])
    along.sort(key=lambda entry: places[entry.point[name]])
    metric, y = _speed(along)
    compared = [entry for entry in along if entry.comparison]
    as_ratio = metric == "seconds" and len({entry.point[name] for entry in compared}) > 1
    lines, caption = _lines(compared if as_ratio else along, name)
    shown, points, workload = [entry for _, entry in lines], [], entries[0].workload
    for series, entry in lines:
        at, runs = places[entry.point[name]], entry.summary[metric]
        plain = Point(at, runs.median, series, runs.min, runs.max, entry.name)
        points.append(_slowdown_at(at, entry, series) if as_ratio else plain)
    title = f"{'Slowdown' if as_ratio else y.title} against {name}"
    y = Axis(SLOWDOWN, log=None) if as_ratio else y
    mark = _epc_mark(shown) if workload and unit == "B" else None
    spread = "95% intervals" if as_ratio else "the lowest and the highest run"
    return LineChart(
        slug,
        f"{workload}: {title}" if workload else title,
        points,
        Axis(name, unit, log=None, format="d", zero=False, mark=mark),
        y._replace(format="~s") if any(point.y >= 1e6 for point in points) else y,
        sentences(f"Medians, with {spread} where there are runs enough.", caption, more),
        basis=ratio_bases(shown, entries) if as_ratio else bases(entry.basis for entry in shown),
    )


def _slowdown_at(x: float, entry: Entry, series: str) -> Point:
    ratio = entry.slowdown
    low, high = (ratio.low, ratio.high) if ratio else (None, None)
    return Point(x, slowdown(entry), series, low, high, entry.name)


def _lines(entries: Sequence[Entry], along: str | None) -> tuple[list[tuple[str, Entry]], str]:
    """Each entry with its line, along a swept value or else the size; and what was left out."""

    def words(entry: Entry) -> tuple[str, ...]:
        point = (f"{name}={value}" for name, value in entry.point.items() if name != along)
        parts = (entry.workload, entry.size if along else None, entry.form, *point)
        return (*filter(None, parts), f"on {entry.on}")

    found = {key: line for key, line in grouped(entries, words).items() if len(line) > 1}
    kept = list(found)
    if len(kept) > MOST_LINES:
        kept = sorted(kept, key=lambda key: -max(map(slowdown, found[key])))[:MOST_LINES]
    lines: list[tuple[str, Entry]] = []
    for key in kept:
        own = [word for word in key if not all(word in other for other in kept)] or key[-1:]
        name = _named(" ".join(own), found[key][0].basis)
        lines += ((name, entry) for entry in thinned(found[key], MOST_POINTS))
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
        return {text: float(parse_size(text)) for text in texts}, "B"
    except (BadInput, OverflowError):
        return {}, ""
