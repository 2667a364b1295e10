"""The suite's analysis, and our figures beside a paper's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import counted, format_count, format_rate, format_seconds, format_times
from enclavelab.report.terminal.text import Paragraph, fit, hanging, labelled
from enclavelab.results import Measurement
from enclavelab.results.analysis import (
    Explanation,
    Overhead,
    PagingCourse,
    PaperComparison,
    PaperFigure,
)
from enclavelab.results.crossover import Crossover

_LEVELS = " .:-=+*#"
_LABEL = 44


def analysis_screen(measurement: Measurement, details: bool = False) -> list[Text]:
    """Paging over time is shown with `details`, or for one workload."""
    sections: list[Iterable[Text]] = []
    if analysis := measurement.analysis:
        details |= len({entry.workload for entry in measurement.results}) == 1
        sections += [
            _overheads(analysis.overheads),
            _explanations(analysis.explanations),
            _paging(analysis.paging if details else []),
            hanging(crossover_notes(analysis.crossovers)),
        ]
    if measurement.paper:
        sections.append(paper_lines(measurement.paper))
    return [line for lines in map(list, sections) if lines for line in (Text(), *lines)]


def _overheads(rows: Sequence[Overhead]) -> Iterator[Text]:
    for (on, basis), table in groupby(rows, lambda row: (row.on, row.basis)):
        yield Text(f"Overheads on {on} ({basis}), as geometric means", "bold")
        yield Text(f"  {'':20}{'size':14}{'workloads':>10}{'run time':>12}{'mean evictions':>18}")
        for row in table:
            evictions = "-" if row.evictions is None else format_count(row.evictions)
            if row.contrast == "LibOS over ported":
                evictions = "-" if row.eviction_ratio is None else format_times(row.eviction_ratio)
            cells = f"{len(row.workloads):10}{format_times(row.run_time):>12}{evictions:>18}"
            yield Text(f"  {row.contrast:20}{row.size:14}{cells}")
            if row.counters:
                text = ", ".join(f"{name} {format_times(n)}" for name, n in row.counters.items())
                yield from labelled("", text, indent=6)


def _explanations(found: Sequence[Explanation]) -> Iterator[Text]:
    if found:
        yield Text("What explains run time, as standardised coefficients", "bold")
    for each in (each for each in found if each.factors):
        facts = f"{each.basis}, {counted(each.samples, 'run')}, R2 {each.r_squared:.2f}"
        yield Text(f"  {printable(each.workload)} {each.form} on {each.on} ({facts})")
        for factor in each.factors:
            yield from labelled(
                f"    {factor.coefficient:+.2f}", " + ".join(factor.counters), "", 12
            )
    for note in explanation_notes(found):
        yield from labelled("", note, indent=2)


def explanation_notes(found: Sequence[Explanation]) -> Iterator[str]:
    fitted = any(each.factors for each in found)
    for note in dict.fromkeys(n for each in found for n in each.notes[: None if fitted else 1]):
        about = [f"{each.workload} {each.form}" for each in found if note in each.notes]
        names = "" if len(about) == len(found) else f" ({', '.join(dict.fromkeys(about))})"
        yield note + names


def _paging(courses: Sequence[PagingCourse]) -> Iterator[Text]:
    for course in courses:
        title = f"Paging of {course.name} ({course.basis}), over {format_seconds(course.seconds)}"
        yield Text(printable(title), "bold")
        for name, steps in course.pages.items():
            top = len(_LEVELS) - 1
            marks = "".join(_LEVELS[-(-max(n, 0) * top // max(*steps, 1))] for n in steps)
            yield Text(f"  {name.replace('_', '-'):12}|{marks}| {format_count(sum(steps))} pages")


def crossover_notes(found: Sequence[Crossover]) -> Iterator[Paragraph]:
    for each in found:
        case = " ".join([each.workload, each.form, *map("=".join, each.point.items())])
        text = each.note
        if tie := each.tie:
            rate = format_rate(tie.ecalls_per_second)
            text = f"The shim wins beyond {format_rate(tie.ecalls)} ECALLs, {rate} a second. {text}"
        yield Paragraph("Crossover", f"{case} on {each.on} ({each.basis}): {text}")


def paper_lines(
    paper: PaperComparison, errors: Mapping[str, float] | None = None
) -> Iterator[Text]:
    """With `errors`, by figure, there is a column for them."""
    width = _LABEL - 6 if errors else _LABEL
    yield from labelled("Paper", f"{paper.source}. On {paper.machine}.")
    made = [figure for figure in paper.figures if figure.ours is not None]
    notes = list(dict.fromkeys(figure.note for figure in made if figure.note))
    for (on, theirs), figures in groupby(
        sorted(made, key=lambda each: each.on or ""), lambda each: (each.on, each.published_basis)
    ):
        heading = f"{fit(f'Ours on {on}', width - 8)}{f'paper ({theirs})':>20}{'ours':>9}"
        yield Text(heading + ("error".rjust(7) if errors else ""), "bold")
        for each in figures:
            mark = f" [{notes.index(each.note) + 1}]" if each.note else ""
            cells = f"{_value(each, each.published):>12}{_value(each, each.ours or 0):>9}"
            cells += _error(errors.get(each.id)).rjust(7) if errors else ""
            yield Text(f"{fit(f' {each.label}', width)}{cells} {each.basis}{mark}")
    for number, note in enumerate(notes, 1):
        yield from labelled(f"[{number}]", note, "")
    yield from hanging(paper_notes(paper))


def paper_notes(paper: PaperComparison) -> Iterator[Paragraph]:
    missing = [figure for figure in paper.figures if figure.ours is None]
    for reason in dict.fromkeys(figure.note for figure in missing):
        labels = [figure.label for figure in missing if figure.note == reason]
        more = f"; and {len(labels) - 3} more" if len(labels) > 3 else ""
        yield Paragraph("Not made", f"{'; '.join(labels[:3])}{more}. {reason}", "bold yellow")
    for note in paper.notes:
        yield Paragraph("Note", note)


def _error(share: float | None) -> str:
    if share is None:
        return ""
    return f"{share:+.0%}" if round(100 * share) else "0%"


def _value(figure: PaperFigure, value: float) -> str:
    if figure.unit == "x":
        return format_times(value)
    if value >= 1000:
        return f"{value / 1e6:.3g} M" if value >= 1e6 else format_rate(value)
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return number + {"%": "%", "us": " µs", "MB": " MB"}.get(figure.unit, "")
