"""What `bench` works out from its samples."""

from collections.abc import Iterator, Sequence

from enclavelab.report import charts
from enclavelab.report.blocks.common import bases, is_wide, scaled, sentences, shown_of
from enclavelab.report.charts import Axis, Bar, Point
from enclavelab.report.notes import notes
from enclavelab.report.terminal.bench_analysis import crossover_notes, explanation_notes
from enclavelab.report.terminal.text import Paragraph
from enclavelab.report.view import Block, Chart, Table
from enclavelab.results.analysis import Analysis, Explanation, Overhead, PagingCourse

_MOST_COURSES = 2


def analysis_blocks(analysis: Analysis | None) -> Iterator[Block]:
    if analysis is None:
        return
    if analysis.overheads:
        yield from _overheads(analysis.overheads)
    yield from _paging(analysis.paging)
    yield _explanations(analysis.explanations)
    doubts = (Paragraph("Regression", note) for note in explanation_notes(analysis.explanations))
    yield notes("From the analysis", [*crossover_notes(analysis.crossovers), *doubts])


def _overheads(rows: Sequence[Overhead]) -> Iterator[Block]:
    basis = bases(row.basis for row in rows)
    caption = "Geometric means over the workloads. Vanilla is the native run."
    bars = [
        Bar(f"{row.contrast} on {row.on}", row.run_time, row.size, note=row.basis) for row in rows
    ]
    axis = Axis("Run time (times)", log=is_wide([1, *(row.run_time for row in rows)]))
    chart = charts.marked(charts.bars(bars, axis), "equal", x=1)
    yield Chart("overheads", "The suite's overheads, by size", basis, chart, caption)
    counters = list(dict.fromkeys(name for row in rows for name in row.counters))
    yield Table(
        "suite-overheads",
        "The suite's overheads",
        basis,
        ["Contrast", "On", "Basis", "Size", "Workloads", "Run time (x)", "Mean evictions"]
        + [f"{name} (x)" for name in ("Evictions", *counters)],
        [
            [
                *(row.contrast, row.on, row.basis, row.size, len(row.workloads), row.run_time),
                *(row.evictions, row.eviction_ratio, *map(row.counters.get, counters)),
            ]
            for row in rows
        ],
        caption,
    )


def _paging(courses: Sequence[PagingCourse]) -> Iterator[Chart]:
    busiest = sorted(courses, key=lambda each: -sum(map(sum, each.pages.values())))
    for number, course in enumerate(busiest[:_MOST_COURSES], 1):
        unit, size = scaled("s", [course.seconds])
        points = [
            Point(course.seconds * step / len(steps) / size, pages, name.replace("_", "-"))
            for name, steps in course.pages.items()
            for step, pages in enumerate(steps, 1)
        ]
        yield Chart(
            f"paging-{number}",
            f"Paging over time: {course.name}",
            course.basis,
            charts.lines(points, Axis(f"Time since launch ({unit})"), Axis("Pages in a step")),
            sentences(
                "The median run, in equal steps.",
                shown_of(_MOST_COURSES, len(courses), "busiest cases"),
            ),
        )


def _explanations(found: Sequence[Explanation]) -> Table:
    return Table(
        "regression",
        "What explains run time",
        bases(each.basis for each in found),
        ["Workload", "Basis", "Counters", "Coefficient", "R²", "Runs"],
        [
            [
                *(f"{each.workload} {each.form} on {each.on}", each.basis),
                *(" + ".join(factor.counters), factor.coefficient, each.r_squared, each.samples),
            ]
            for each in found
            for factor in each.factors
        ],
        "A coefficient is the standard deviations of run time for one of the counters.",
    )
