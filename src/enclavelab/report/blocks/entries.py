"""A measurement's entries side by side."""

from collections.abc import Iterator, Sequence

from enclavelab import _native
from enclavelab.core.units import format_seconds
from enclavelab.report import charts
from enclavelab.report.blocks.common import (
    MOST_BARS,
    bases,
    ends,
    is_wide,
    scaled,
    sentences,
    shown_of,
)
from enclavelab.report.charts import Axis, Bar, Tile
from enclavelab.report.view import Chart, Table
from enclavelab.results.measurement import Entry

SLOWDOWN = "Slowdown (times the baseline)"
_MOST_ROWS = 16
_MOST_SERIES = 4
_SMALLEST_SHARE = 0.005
_PERCENTILES = ("mean", "p50", "p90", "p95", "p99", "p99.9")
_SPELLINGS = {"ocalls": "OCALLs", "ecalls": "ECALLs", "epc": "EPC", "llc": "LLC", "dtlb": "dTLB"}
_COLUMNS = {
    "seconds": "Time (s)",
    "throughput": "Operations a second",
    "latency.p99": "p99 (s)",
    "counts.epc_faults": "EPC faults",
}


def slowdown(entry: Entry) -> float:
    """A baseline's is 1."""
    return entry.slowdown.estimate if entry.slowdown else 1


def named(name: str, basis: str) -> str:
    """With the basis, unless the name says it already."""
    return name if name.endswith(basis) else f"{name} ({basis})"


def ratio_bases(compared: Sequence[Entry], entries: Sequence[Entry]) -> str:
    """A ratio rests on its baseline too, which is named unless it is a native run."""
    against = {entry.comparison.against for entry in compared if entry.comparison}
    below = (each.basis for each in entries if each.name in against and each.basis != "native")
    return bases([*(entry.basis for entry in compared), *below])


def slowdowns(entries: Sequence[Entry]) -> Iterator[Chart]:
    compared = [entry for entry in entries if entry.comparison]
    shown = _slowest(compared, MOST_BARS)
    bars = [
        Bar(entry.name, ratio.estimate, entry.basis, ratio.low, ratio.high, f"against {to.against}")
        for entry in shown
        if (to := entry.comparison) and (ratio := entry.slowdown)
    ]
    if not bars:
        return
    chart = charts.bars(bars, Axis(SLOWDOWN, log=is_wide([1, *map(slowdown, shown)])))
    lines = "Lines are 95% intervals."
    if all(bar.low is None for bar in bars):
        lines = "There are too few runs for intervals."
    yield Chart(
        "slowdown",
        "Slowdown",
        ratio_bases(shown, entries),
        charts.marked(chart, "baseline", x=1),
        sentences("Ratios of medians.", lines, shown_of(len(shown), len(compared), "slowest")),
    )


def speeds(entries: Sequence[Entry]) -> Iterator[Chart]:
    """Throughput, or else time, of one job's entries."""
    timed = [entry for entry in entries if entry.summary]
    if not (shown := _slowest(timed, MOST_BARS)):
        return
    name, title, unit = "seconds", "Time", "s"
    if all("throughput" in entry.summary for entry in shown):
        name, title, unit = "throughput", "Throughput", "operations a second"
    found = [(entry, entry.summary[name]) for entry in shown]
    unit, size = scaled(unit, (summary.median for _, summary in found))
    bars = [
        Bar(entry.name, each.median / size, entry.basis, each.min / size, each.max / size)
        for entry, each in found
    ]
    yield Chart(
        title.lower(),
        title,
        bases(entry.basis for entry in shown),
        charts.bars(bars, Axis(f"{title} ({unit})", log=is_wide(bar.value for bar in bars))),
        sentences(
            "Medians. Lines go from the lowest run to the highest.",
            shown_of(len(shown), len(timed), "slowest"),
        ),
    )


def latencies(entries: Sequence[Entry]) -> Iterator[Chart]:
    having = [e for e in entries if any(e.median(f"latency.{name}") for name in _PERCENTILES)]
    shown = _slowest(having, _MOST_ROWS)
    few = len(shown) <= _MOST_SERIES
    found = [
        (name, named(entry.name, entry.basis), seconds)
        for name in _PERCENTILES
        for entry in shown
        if (seconds := entry.median(f"latency.{name}"))
    ]
    if not found:
        return
    unit, size = scaled("s", (seconds for *_, seconds in found))
    bars = [
        Bar(name, seconds / size, who) if few else Bar(who, seconds / size, name)
        for name, who, seconds in found
    ]
    yield Chart(
        "latency",
        "Latency percentiles" if any(name != "mean" for name, *_ in found) else "Mean latency",
        bases(entry.basis for entry in shown),
        charts.bars(bars, Axis(f"Latency ({unit})", log=is_wide(bar.value for bar in bars))),
        sentences(
            "As the load reported them; medians over the runs.",
            shown_of(len(shown), len(having), "slowest"),
        ),
    )


def causes(entries: Sequence[Entry]) -> Iterator[Chart]:
    def added(entry: Entry) -> dict[str, float]:
        return {
            label: seconds
            for cause, label in _native.cause_labels()
            if (seconds := entry.median(f"added_cpu_seconds.{cause}") or 0) > 0
        }

    having = [entry for entry in entries if added(entry)]
    if not (shown := _slowest(having, _MOST_ROWS)):
        return
    bars = [
        Bar(entry.name, seconds / sum(added(entry).values()), label, note=format_seconds(seconds))
        for entry in shown
        for label, seconds in sorted(added(entry).items(), key=lambda cause: -cause[1])
    ]
    yield Chart(
        "causes",
        "Where the added CPU time goes",
        bases(entry.basis for entry in shown),
        charts.stacked_bars(
            [bar for bar in bars if bar.value >= _SMALLEST_SHARE],
            Axis("Share of the CPU time that was charged (%)", format="%"),
        ),
        sentences(
            "Causes below half a percent are left out.",
            shown_of(len(shown), len(having), "slowest"),
        ),
    )


def counters(entries: Sequence[Entry]) -> Iterator[Chart]:
    def counts(entry: Entry) -> dict[str, float]:
        return {
            _counter_name(name): summary.median
            for name, summary in entry.summary.items()
            if name.startswith(("counts.", "counters.")) and summary.median > 0
        }

    having = [entry for entry in entries if counts(entry)]
    if not (shown := _slowest(having, MOST_BARS)):
        return
    tiles = [Tile(entry.name, *count) for entry in shown for count in counts(entry).items()]
    axis = Axis("Events in a run", log=is_wide(tile.value for tile in tiles), format="~s")
    if len(shown) > 1:
        chart = charts.heat_map(tiles, axis)
        caption = "Medians. A blank is a count of zero, or one that the backend does not give."
    else:
        chart = charts.bars([Bar(tile.column, tile.value) for tile in tiles], axis)
        caption = f"Medians on {shown[0].name}. Counts of zero are left out."
    caption = sentences(caption, shown_of(len(shown), len(having), "slowest"))
    yield Chart("counters", "Counters", bases(entry.basis for entry in shown), chart, caption)


def _counter_name(figure: str) -> str:
    words = figure.partition(".")[2].split("_")
    return " ".join(_SPELLINGS.get(word, word) for word in words)


def entry_table(entries: Sequence[Entry]) -> Table:
    names = [name for name in _COLUMNS if any(entry.median(name) for entry in entries)]
    return Table(
        "results",
        "Every case",
        bases(entry.basis for entry in entries),
        ["Case", "Basis", "Runs", "Slowdown (x)", "95% from (x)", "95% to (x)"]
        + [_COLUMNS[name] for name in names],
        [
            [
                *(entry.name, entry.basis, len(entry.samples)),
                *ends(entry.slowdown),
                *(entry.median(name) for name in names),
            ]
            for entry in entries
        ],
        "Medians over the runs. Times leave out the enclave's start-up.",
    )


def _slowest(entries: Sequence[Entry], most: int) -> list[Entry]:
    """In their own order if they all fit."""
    if len(entries) <= most:
        return list(entries)
    return sorted(entries, key=slowdown, reverse=True)[:most]
