"""Our figures beside a paper's."""

from collections.abc import Iterator, Mapping

from enclavelab.core.grouping import grouped
from enclavelab.core.units import format_count, format_rate, format_times
from enclavelab.report.charts import MOST_BARS, Axis, Bar, BarChart, shown_of
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import Column, Table, Worded, detail_columns
from enclavelab.report.text import sentences
from enclavelab.report.view import Shown
from enclavelab.report.views.bases import bases
from enclavelab.results.analysis import PaperComparison, PaperFigure


def paper_blocks(
    paper: PaperComparison | None, errors: Mapping[str, float] | None = None
) -> Iterator[Shown]:
    """With `errors`, by figure, the screen has a column for them."""
    if paper is None:
        return
    made = [figure for figure in paper.figures if figure.ours is not None]
    source = f"{paper.source}. On {paper.machine}."
    remarks = dict.fromkeys(figure.note for figure in made if figure.note)
    marks = {note: f"[{number}]" for number, note in enumerate(remarks, 1)}

    def marked(text: str | None, figure: PaperFigure) -> str:
        return sentences(text or "", marks.get(figure.note, ""))

    ratios = [figure for figure in made if figure.unit == "x"]
    labels = list(dict.fromkeys(figure.label for figure in ratios))
    ratios = [figure for figure in ratios if figure.label in labels[:MOST_BARS]]
    theirs = (
        Bar(marked(f.label, f), f.published, f"published ({f.published_basis})") for f in ratios
    )
    ours = (
        Bar(marked(f.label, f), f.ours or 0, f"ours{_on(f)} ({f.basis})", note=f.note)
        for f in ratios
    )
    yield Notes("", [Note("Paper", source)], brief=True)
    # A paper's hardware must not be taken for the basis of our figures.
    yield BarChart(
        "paper",
        "Our ratios beside the paper's",
        [*dict.fromkeys(theirs), *ours],
        Axis("Ratio (times)", log=None),
        sentences(source, shown_of(MOST_BARS, len(labels), "first")),
        basis=bases(figure.basis for figure in ratios),
    )
    yield Table(
        "paper-figures",
        "Every figure beside the paper's",
        [
            *(Column("", role="group"), Column("Figure"), *detail_columns("Unit")),
            *(
                Column("Published", "paper"),
                *detail_columns("Its basis"),
                Column("Ours", "ours"),
            ),
            *(Column("", "error"), Column("Our basis", role="words")),
        ],
        [
            [
                f"Ours{_on(f)}, beside the paper's ({f.published_basis})",
                *(Worded(marked(f.label, f), f.label), f.unit, _value(f, f.published)),
                *(f.published_basis, _value(f, f.ours or 0), _error(errors, f.id)),
                Worded(f"{f.basis}{_on(f, ',')}", marked(f.basis, f)),
            ]
            for f in sorted(made, key=_on)
        ],
        source,
        basis=bases(figure.basis for figure in made),
        joined=True,
    )
    notes = [Note(mark, note) for note, mark in marks.items()]
    missing = (figure for figure in paper.figures if figure.ours is None)
    for reason, figures in grouped(missing, lambda figure: figure.note).items():
        more = f"; and {len(figures) - 3} more" if len(figures) > 3 else ""
        names = "; ".join(figure.label for figure in figures[:3])
        notes.append(Note("Not made", f"{names}{more}. {reason}", "warning"))
    notes += noted("Note", paper.notes)
    yield Notes("About the comparison with the paper", notes, joined=True)


def _on(figure: PaperFigure, comma: str = "") -> str:
    """A native figure owes nothing to the backend that it is listed under."""
    return "" if figure.basis == "native" else f"{comma} on {figure.on}"


def _error(errors: Mapping[str, float] | None, name: str) -> str | None:
    if not errors or name not in errors:
        return "" if errors else None
    return f"{errors[name]:+.0%}" if round(100 * errors[name]) else "0%"


def _value(figure: PaperFigure, value: float) -> Worded:
    if figure.unit == "x":
        return Worded(value, format_times(value))
    if value >= 1000:
        return Worded(value, f"{value / 1e6:.3g} M" if value >= 1e6 else format_rate(value))
    return Worded(
        value, format_count(value) + {"%": "%", "us": " µs", "MB": " MB"}.get(figure.unit, "")
    )
