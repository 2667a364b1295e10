"""Our figures beside a paper's."""

from collections.abc import Iterator

from enclavelab.report import charts
from enclavelab.report.blocks.common import MOST_BARS, bases, is_wide, sentences, shown_of
from enclavelab.report.charts import Axis, Bar
from enclavelab.report.notes import notes
from enclavelab.report.terminal.bench_analysis import paper_notes
from enclavelab.report.terminal.text import Paragraph
from enclavelab.report.view import Block, Chart, Table
from enclavelab.results.analysis import PaperComparison, PaperFigure


def paper_blocks(paper: PaperComparison | None) -> Iterator[Block]:
    if paper is None:
        return
    made = [figure for figure in paper.figures if figure.ours is not None]
    source = f"{paper.source}. On {paper.machine}."
    remarks = list(dict.fromkeys(figure.note for figure in made if figure.note))
    marks = {note: f"[{number}]" for number, note in enumerate(remarks, 1)}
    made = [
        each.model_copy(update={"label": f"{each.label} {marks.get(each.note, '')}".rstrip()})
        for each in made
    ]
    if ratios := [figure for figure in made if figure.unit == "x"]:
        yield _ratios(ratios, source)
    yield Table(
        "paper-figures",
        "Every figure beside the paper's",
        _bases(made),
        ["Figure", "Unit", "Published", "Its basis", "Ours", "Our basis"],
        [
            [f.label, f.unit, f.published, f.published_basis, f.ours, f"{f.basis}, on {f.on}"]
            for f in made
        ],
        source,
    )
    footnotes = (Paragraph(mark, note) for note, mark in marks.items())
    yield notes("About the comparison with the paper", [*footnotes, *paper_notes(paper)])


def _ratios(figures: list[PaperFigure], source: str) -> Chart:
    labels = list(dict.fromkeys(figure.label for figure in figures))
    shown = [figure for figure in figures if figure.label in labels[:MOST_BARS]]
    theirs = (Bar(f.label, f.published, f"published ({f.published_basis})") for f in shown)
    ours = (Bar(f.label, f.ours or 0, f"ours on {f.on} ({f.basis})", note=f.note) for f in shown)
    bars = [*dict.fromkeys(theirs), *ours]
    return Chart(
        "paper",
        "Our ratios beside the paper's",
        _bases(shown),
        charts.bars(bars, Axis("Ratio (times)", log=is_wide(bar.value for bar in bars))),
        sentences(source, shown_of(MOST_BARS, len(labels), "first")),
    )


def _bases(figures: list[PaperFigure]) -> str:
    """Ours only: a paper's hardware must not be taken for the basis of our figures."""
    return bases(figure.basis for figure in figures if figure.basis)
