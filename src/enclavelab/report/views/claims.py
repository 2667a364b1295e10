"""A paper's claims, each with our verdict, and its figures as we draw them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from enclavelab.report.charts import Axis, Bar, BarChart, Drawn, LineChart, Point
from enclavelab.report.notes import Note, Notes, Tone, noted
from enclavelab.report.tables import Cell, Table
from enclavelab.report.text import sentences
from enclavelab.report.view import Shown
from enclavelab.report.views.bases import bases
from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Claim, ClaimVerdict, Curve, Plot

_TONES: dict[ClaimVerdict, Tone] = {
    "holds": "good",
    "fails": "risk",
    "fitted": "notice",
    "needs-hardware": "faint",
}
_COLUMNS = ["Id", "Claim", "Where", "Verdict", "Test", "Case", "Paper", "Ours", "Unit"]
_COLUMNS += ["Our basis", "Note"]


def claim_blocks(paper: PaperComparison | None, claims: Sequence[Claim]) -> Iterator[Shown]:
    """They end the result of every --paper."""
    if paper is None:
        return
    counted = tally(claims) + ("; others were not tested" if paper.untested else "")
    yield Notes(
        f"The paper's claims ({counted})", list(map(_card, claims)), apart=True, detail=True
    )
    yield Notes("Claims with no verdict", noted("Untested", paper.untested, "warning"))
    yield from map(_chart, paper.plots)
    if paper.plots:
        yield _points(paper.plots)
    rows: list[list[Cell]] = [
        [
            c.id,
            c.claim,
            c.where,
            c.verdict,
            c.test,
            c.case,
            c.paper,
            c.ours,
            c.unit,
            c.basis,
            c.note,
        ]
        for c in claims
    ]
    basis = bases(each.basis for each in claims)
    yield Table(
        "claims", "The claims as a table", _COLUMNS, rows, counted, basis=basis, detail=True
    )
    if claims:
        lines = [Note("Claims", counted, "answer"), *map(_line, claims)]
        yield Notes("", lines, indent=16, brief=True)


def tally(claims: Sequence[Claim]) -> str:
    counts = Counter(each.verdict for each in claims)
    return ", ".join(f"{name}: {counts[name]}" for name in get_args(ClaimVerdict) if counts[name])


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return digits + (unit if unit in ("", "x", "%") else f" {unit}")


def _stated(claim: Claim) -> str:
    theirs = "" if claim.paper is None else f"Paper {amount(claim.paper, claim.unit)}."
    ours = "" if claim.ours is None else f"Ours {amount(claim.ours, claim.unit)} ({claim.basis})."
    return sentences(_ended(claim.claim), claim.case and f"On {claim.case}:", theirs, ours)


def _ended(text: str) -> str:
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."


def _line(claim: Claim) -> Note:
    """Where the paper has no figure to set ours against, only the test says what ours means."""
    alone = claim.paper is None and claim.ours is not None
    test = f"Test: {_ended(claim.test)}" if alone else ""
    why = "" if claim.verdict == "holds" else claim.note
    rest = (why, test) if claim.verdict == "fitted" else (test, why)
    return Note(claim.verdict, sentences(_stated(claim), *rest), _TONES[claim.verdict])


def _card(claim: Claim) -> Note:
    more = [Note("Test", f"{_ended(claim.test)} ({claim.where})"), *noted("Note", [claim.note])]
    return Note(claim.verdict, _stated(claim), _TONES[claim.verdict], more)


def _series(curve: Curve) -> str:
    return f"{curve.name} ({'published, ' if curve.published else ''}{curve.basis})"


def _chart(plot: Plot) -> Drawn:
    name, title = f"paper-{plot.id}", f"{plot.where}: {plot.title}"
    basis = bases(curve.basis for curve in plot.curves if not curve.published)
    points = [(x, y, _series(curve)) for curve in plot.curves for x, y in curve.points]
    y_axis = Axis(plot.y, log=plot.log_y)
    if any(isinstance(x, str) for x, _, _ in points):
        bars = [Bar(str(x), y, series) for x, y, series in points]
        return BarChart(
            name, title, bars, y_axis, plot.note, "stacked" if plot.stacked else "bars", basis=basis
        )
    line = [Point(float(x), y, series) for x, y, series in points]
    x_axis = Axis(plot.x, log=plot.log_x)
    if all(point.x.is_integer() and point.x < 1000 for point in line):
        x_axis = x_axis._replace(format="d")
    return LineChart(name, title, line, x_axis, y_axis, plot.note, basis=basis)


def _whole(place: float | str) -> Cell:
    return int(place) if isinstance(place, float) and place.is_integer() else place


def _points(plots: Sequence[Plot]) -> Table:
    rows: list[list[Cell]] = [
        [plot.where, _series(curve), plot.x, _whole(x), plot.y, y]
        for plot in plots
        for curve in plot.curves
        for x, y in curve.points
    ]
    ours = (curve.basis for plot in plots for curve in plot.curves if not curve.published)
    columns = ["Figure", "Series", "Across", "At", "Quantity", "Value"]
    return Table(
        "paper-points", "The points of those charts", columns, rows, basis=bases(ours), detail=True
    )
