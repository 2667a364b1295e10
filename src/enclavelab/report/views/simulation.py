"""What `simulate` gave for each design of the chip."""

from collections.abc import Iterator, Sequence

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_rate
from enclavelab.report import charts
from enclavelab.report.blocks.common import (
    MOST_BARS,
    MOST_LINES,
    MOST_POINTS,
    is_wide,
    scaled,
    sentences,
    shown_of,
    thinned,
)
from enclavelab.report.blocks.paper import paper_blocks
from enclavelab.report.charts import Axis, Bar, Point
from enclavelab.report.notes import notes
from enclavelab.report.terminal.simulation import (
    agreement,
    area_notes,
    at_most_workers,
    chip_text,
    conclusion,
    fastest_enclave,
    fewer_workers,
    point_text,
    workload_name,
)
from enclavelab.report.terminal.text import Paragraph
from enclavelab.report.view import Chart, Figure, Note, Notes, Table, View
from enclavelab.research.chip.designs import meaning
from enclavelab.research.chip.settings import spec_of
from enclavelab.results.simulation import Result, Simulation

_BASIS = "simulated"
_CAUSES = {
    "work": "work",
    "transitions": "transitions",
    "pack": "packing calls",
    "responder_syscall": "the syscall itself",
    "responder_communication": "communication",
    "poll": "polling",
    "context_switch": "context switches",
}
_MISSES = ("cold", "capacity", "sharing", "upgrade", "inclusion")


def view(simulation: Simulation) -> View:
    workloads = grouped(simulation.results, workload_name)
    found = [f"Simulated {name}: {conclusion(results)}" for name, results in workloads.items()]
    remarks = [Paragraph("Note", note) for note in simulation.notes]
    figures = [_best(name, results) for name, results in workloads.items()]
    if paper := simulation.paper:
        remarks[:0] = [Paragraph("Result", text) for text in found]
        found = [agreement(paper)]
        judged = f"over {counted(len(paper.judged), 'figure')}"
        figures.append(
            Figure("Mean error from the paper", f"{paper.mean_error:.1%}", _BASIS, judged)
        )
    drawn: list[Chart] = []
    for number, (name, results) in enumerate(workloads.items(), 1):
        largest, where = at_most_workers(results)
        drawn.append(_throughput(f"throughput-{number}", name, results))
        drawn += _along_setting(f"setting-{number}", f"{name}: the sweep {where}", largest)
        drawn += _splits(number, name, largest, where)
    for number, sweep in enumerate(simulation.sweeps, 1):
        drawn += _along_setting(f"sweep-{number}", sweep.title, sweep.results)
    return View(
        "Simulation",
        sentences(*found),
        figures,
        [
            _designs(simulation.results),
            *drawn,
            *paper_blocks(simulation.paper),
            _table(simulation.results),
            notes("Notes", [*remarks, *area_notes(simulation.results)]),
        ],
        f"Chip · {chip_text(simulation)}",
    )


def _designs(results: Sequence[Result]) -> Notes:
    names = dict.fromkeys(each.design for each in results)
    return Notes("The designs", [Note(meaning(name), name) for name in names])


def _best(name: str, results: Sequence[Result]) -> Figure:
    best = fastest_enclave(results)
    detail = f"{best.unit} a second: {_case(best)}, {counted(best.workers, 'worker')}"
    return Figure(f"Best on {name}", format_rate(best.throughput), _BASIS, detail)


def _case(result: Result) -> str:
    return ", ".join(filter(None, [result.design, point_text(result.point)]))


def _rate_axis(results: Sequence[Result]) -> Axis:
    rates = (each.throughput for each in results)
    return Axis(f"Throughput ({results[0].unit} a second)", log=is_wide(rates), format="~s")


def _throughput(slug: str, name: str, results: Sequence[Result]) -> Chart:
    """A curve for each design; or a bar, if there is only one number of workers."""
    cases = list(grouped(results, _case).values())
    curves = len({each.workers_asked for each in results}) > 1
    kept = thinned(cases, MOST_LINES if curves else MOST_BARS)
    axis = _rate_axis(results)._replace(log=False)
    if curves:
        points = [
            Point(each.workers_asked, each.throughput, _case(each), note=fewer_workers([each]))
            for case in kept
            for each in thinned(sorted(case, key=lambda each: each.workers_asked), MOST_POINTS)
        ]
        chart = charts.lines(points, Axis("Workers asked for", format="d"), axis)
    else:
        chart = charts.bars([Bar(_case(each), each.throughput) for each, *_ in kept], axis)
    return Chart(
        slug,
        f"{name}: {'scaling' if curves else 'throughput'}",
        _BASIS,
        chart,
        sentences(
            "The design bl has no enclave." if any(r.design == "bl" for r in results) else "",
            fewer_workers(results),
            shown_of(len(kept), len(cases), "evenly spaced cases"),
        ),
    )


def _splits(number: int, name: str, results: Sequence[Result], where: str) -> Iterator[Chart]:
    kept = thinned(results, MOST_BARS)
    some = shown_of(len(kept), len(results), "evenly spaced cases")
    unit, size = scaled("s", (each.worker_seconds for each in kept))
    times = [
        Bar(_case(each), each.breakdown[cause] / size, label)
        for each in kept
        for cause, label in _CAUSES.items()
    ]
    yield Chart(
        f"time-{number}",
        f"{name}: a worker's time {where}",
        _BASIS,
        charts.stacked_bars(times, Axis(f"Time of an average worker ({unit})")),
        sentences("Shorter is better.", some),
    )
    misses = [
        Bar(_case(each), 1000 * getattr(each.misses, kind) / (each.accesses or 1), kind)
        for each in kept
        for kind in _MISSES
    ]
    chart = charts.stacked_bars(misses, Axis("L1 misses in 1,000 accesses"))
    yield Chart(f"misses-{number}", f"{name}: L1 misses by kind {where}", _BASIS, chart, some)


def _along_setting(slug: str, title: str, results: Sequence[Result]) -> Iterator[Chart]:
    """Throughput against the swept setting that takes the most values."""
    values = {name: {each.point[name] for each in results} for name in results[0].point}
    name = max(values, key=lambda each: len(values[each]), default="")
    if len(values.get(name, ())) < 2:
        return

    free = len({point_text(each.point) for each in results}) > len(values[name])

    def series(result: Result) -> str:
        """Settings that move with the one on the axis do not make lines of their own."""
        rest = {key: value for key, value in result.point.items() if free and key != name}
        return ", ".join(filter(None, [workload_name(result), result.design, point_text(rest)]))

    lines = grouped(sorted(results, key=lambda each: each.point[name]), series)
    kept = thinned(list(lines), MOST_LINES)
    spec_unit = spec_of(name).unit
    unit, size = scaled(spec_unit, [min(values[name])]) if spec_unit == "B" else (spec_unit, 1)
    points = [
        Point(each.point[name] / size, each.throughput, key, note=point_text(each.point))
        for key in kept
        for each in thinned(lines[key], MOST_POINTS)
    ]
    x = Axis(
        name if unit in ("", "count", "flag") else f"{name} ({unit})",
        log=is_wide(point.x for point in points),
        format="d" if all(float(point.x).is_integer() for point in points) else ",~r",
    )
    chart = charts.lines(points, x, _rate_axis(results))
    yield Chart(slug, title, _BASIS, chart, shown_of(len(kept), len(lines), "evenly spaced lines"))


def _table(results: Sequence[Result]) -> Table:
    return Table(
        "results",
        "Every case",
        _BASIS,
        [
            *("Workload", "Design", "Workers", f"Throughput ({results[0].unit} a second)"),
            *("L2 misses", "Busiest link (%)", "DRAM load (%)"),
        ],
        [
            [
                *(workload_name(each), _case(each), each.workers, each.throughput, each.misses.l2),
                *(100 * each.mesh.busiest_link_load, 100 * each.dram.load),
            ]
            for each in results
        ],
    )
