"""What `bench` works out from its samples."""

from collections.abc import Iterator, Sequence

from enclavelab.core.units import counted, format_count, format_rate, format_seconds, format_times
from enclavelab.report.charts import Axis, Bar, BarChart, LineChart, Point, shown_of
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import Cell, Column, Table, Worded, detail_columns, worded
from enclavelab.report.text import sentences
from enclavelab.report.view import Shown
from enclavelab.report.views.bases import bases
from enclavelab.report.views.paper import paper_blocks
from enclavelab.results import Measurement
from enclavelab.results.analysis import Analysis, Crossover, Explanation, Overhead, PagingCourse

RECORD_COLUMNS = (
    *("table", "case", "on", "basis", "figure", "value", "until_seconds"),
    *("published", "published_basis", "unit", "note"),
)
_MOST_COURSES = 2
_LEVELS = " .:-=+*#"
_Row = dict[str, Cell]


def analysis_blocks(measurement: Measurement, details: bool = False) -> Iterator[Shown]:
    """A screen has paging over time only with `details`."""
    analysis = measurement.analysis or Analysis()
    yield from _overheads(analysis.overheads)
    yield from _explanations(analysis.explanations)
    yield from _paging_charts(analysis.paging)
    yield from map(_paging_lines, analysis.paging if details else ())
    yield Notes("Crossovers", list(map(_crossover, analysis.crossovers)))
    yield from paper_blocks(measurement.paper)


def _overheads(rows: Sequence[Overhead]) -> Iterator[Shown]:
    def cells(row: Overhead) -> list[Cell | Worded]:
        evictions = worded(row.evictions, format_count)
        if row.contrast == "LibOS over ported":
            ratio = "-" if row.eviction_ratio is None else format_times(row.eviction_ratio)
            evictions = Worded(row.evictions, ratio)
        return [
            f"Overheads on {row.on} ({row.basis}), as geometric means",
            *(row.contrast, row.on, row.basis, row.size, len(row.workloads)),
            *(worded(row.run_time, format_times), evictions, row.eviction_ratio),
            *map(row.counters.get, counters),
            ", ".join(f"{name} {format_times(n)}" for name, n in row.counters.items()),
        ]

    basis, title = bases(row.basis for row in rows), "The suite's overheads"
    caption = "Geometric means over the workloads. Vanilla is the native run."
    bars = [Bar(f"{r.contrast} on {r.on}", r.run_time, r.size, note=r.basis) for r in rows]
    axis = Axis("Run time (times)", log=None, mark=("equal", 1))
    yield BarChart("overheads", f"{title}, by size", bars, axis, caption, basis=basis)
    counters = list(dict.fromkeys(name for row in rows for name in row.counters))
    columns = [Column("", role="group"), Column("Contrast"), *detail_columns("On", "Basis")]
    columns += [Column("Size", "size", "words"), Column("Workloads", "workloads")]
    columns += [Column("Run time (x)", "run time"), Column("Mean evictions", "mean evictions")]
    columns += detail_columns(*(f"{name} (x)" for name in ("Evictions", *counters)))
    columns.append(Column("", role="below"))
    yield Table("suite-overheads", title, columns, list(map(cells, rows)), caption, basis=basis)


def _explanations(found: Sequence[Explanation]) -> Iterator[Shown]:
    rows: list[list[Cell | Worded]] = []
    for each in (each for each in found if each.factors):
        name = f"{each.workload} {each.form} on {each.on}"
        about = f"{name} ({each.basis}, {counted(each.samples, 'run')}, R2 {each.r_squared:.2f})"
        for factor in each.factors:
            cells: list[Cell | Worded] = [
                " + ".join(factor.counters),
                worded(factor.coefficient, "{:+.2f}".format),
            ]
            rows.append([about, name, each.basis, *cells, each.r_squared, each.samples])
    columns = [Column("", role="group"), *detail_columns("Workload", "Basis"), Column("Counters")]
    title = "What explains run time"
    heading = f"{title}, as standardised coefficients"
    yield Table(
        "regression",
        title,
        [*columns, Column("Coefficient"), *detail_columns("R²", "Runs")],
        rows,
        "A coefficient is the standard deviations of run time for one of the counters.",
        basis=bases(each.basis for each in found),
        heading=heading,
    )
    doubts = []
    for note in dict.fromkeys(n for each in found for n in each.notes[: None if rows else 1]):
        names = [f"{each.workload} {each.form}" for each in found if note in each.notes]
        doubts.append(note + f" ({', '.join(dict.fromkeys(names))})" * (len(names) < len(found)))
    notes, heading = noted("", doubts), "" if rows else heading
    yield Notes("About the regression", notes, indent=2, heading=heading, joined=bool(rows))


def _paging_charts(courses: Sequence[PagingCourse]) -> Iterator[LineChart]:
    busiest = sorted(courses, key=lambda each: -sum(map(sum, each.pages.values())))
    some = shown_of(_MOST_COURSES, len(courses), "busiest cases")
    for number, course in enumerate(busiest[:_MOST_COURSES], 1):
        yield LineChart(
            f"paging-{number}",
            f"Paging over time: {course.name}",
            [Point(until, pages, name.replace("_", "-")) for name, until, pages in _steps(course)],
            Axis("Time since launch", "s"),
            Axis("Pages in a step"),
            sentences("The median run, in equal steps.", some),
            basis=course.basis,
        )


def _steps(course: PagingCourse) -> Iterator[tuple[str, float, int]]:
    for name, steps in course.pages.items():
        for number, pages in enumerate(steps, 1):
            yield name, course.seconds * number / len(steps), pages


def _paging_lines(course: PagingCourse) -> Notes:
    top, notes = len(_LEVELS) - 1, []
    for name, steps in course.pages.items():
        marks = "".join(_LEVELS[-(-max(n, 0) * top // max(*steps, 1))] for n in steps)
        line = f"|{marks}| {format_count(sum(steps))} pages"
        notes.append(Note(f"  {name.replace('_', '-')}", code=[line]))
    heading = f"Paging of {course.name} ({course.basis}), over {format_seconds(course.seconds)}"
    return Notes("", notes, indent=14, heading=heading, brief=True)


def _case(sweep: Crossover) -> str:
    return " ".join([sweep.workload, sweep.form, *map("=".join, sweep.point.items())])


def _crossover(sweep: Crossover) -> Note:
    text = sweep.note
    if tie := sweep.tie:
        rate = format_rate(tie.ecalls_per_second)
        text = f"The shim wins beyond {format_rate(tie.ecalls)} ECALLs, {rate} a second. {text}"
    return Note("Crossover", f"{_case(sweep)} on {sweep.on} ({sweep.basis}): {text}")


def analysis_records(measurement: Measurement) -> Iterator[_Row]:
    """For a spreadsheet, a row for each figure of the analysis and of a paper."""
    analysis = measurement.analysis or Analysis()
    row: _Row
    for each in analysis.overheads:
        row = {"table": "overhead", "on": each.on, "basis": each.basis}
        values = {"run_time": each.run_time, **each.counters, "evictions": each.evictions}
        values["eviction_ratio"] = each.eviction_ratio
        values |= {f"run_time.{name}": value for name, value in each.workloads.items()}
        yield from _each(row | {"case": f"{each.contrast}, {each.size}"}, values)
    for fit in analysis.explanations:
        row = {"table": "regression", "on": fit.on, "basis": fit.basis, "note": " ".join(fit.notes)}
        values = {" + ".join(factor.counters): factor.coefficient for factor in fit.factors}
        values |= {"samples": fit.samples, "r_squared": fit.r_squared}
        yield from _each(row | {"case": f"{fit.workload} {fit.form}"}, values)
    for course in analysis.paging:
        row = {"table": "paging", "basis": course.basis, "case": course.name}
        for name, until, pages in _steps(course):
            yield row | {"figure": name, "value": pages, "until_seconds": until}
    for sweep in analysis.crossovers:
        row = {"table": "crossover", "on": sweep.on, "basis": sweep.basis, "case": _case(sweep)}
        row["note"] = sweep.note
        yield from _each(row, sweep.tie.model_dump()) if sweep.tie else [row]
    for figure in measurement.paper.figures if measurement.paper else ():
        shared = figure.model_dump(include=set(RECORD_COLUMNS))
        named = {"table": "paper", "case": figure.label, "figure": figure.id}
        yield shared | named | {"value": figure.ours}


def _each(row: _Row, values: dict[str, float | None]) -> list[_Row]:
    return [row | {"figure": name, "value": n} for name, n in values.items() if n is not None]
