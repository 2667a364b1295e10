"""A paper's claims and figures, as a reader meets them."""

from enclavelab.report.charts import BarChart, LineChart
from enclavelab.report.notes import Notes
from enclavelab.report.tables import Table
from enclavelab.report.terminal import screen
from enclavelab.report.view import View
from enclavelab.report.views.claims import claim_blocks
from enclavelab.report.views.paper import paper_blocks
from enclavelab.results.analysis import PaperComparison, PaperFigure
from enclavelab.results.claims import Claim, Curve, Plot

CLAIM = Claim(
    id="a",
    claim="It falls",
    where="Figure 1",
    test="Under 0.9 times the best",
    unit="x",
    ours=0.5,
    basis="predicted",
    verdict="holds",
    note="At 6 servers.",
)


def paper(**more):
    return PaperComparison(**{"name": "", "source": "", "machine": "", "figures": []} | more)


def text(blocks):
    lines = screen(View("", "", "", [], list(blocks)))
    return " ".join(" ".join(line.plain for line in lines).split())


def plot(place, **more):
    curves = [Curve(name="a", basis="simulated", points=[(place, 1)])]
    return Plot(id="p", where="", title="", x="", y="", curves=curves, **more)


def test_a_lone_figure_comes_with_its_test_and_a_partial_tally_says_so():
    assert text(claim_blocks(paper(untested=["b. Not run."]), [CLAIM])).endswith(
        "holds: 1; others were not tested "
        "holds It falls. Ours 0.5x (predicted). Test: Under 0.9 times the best."
    )


def test_a_page_has_each_claim_in_sentences_before_the_charts():
    first = next(claim_blocks(paper(plots=[plot(1)]), [CLAIM]))
    assert isinstance(first, Notes)
    assert not first.brief
    assert [line.text for line in first.items[0].more] == [
        "Under 0.9 times the best. (Figure 1)",
        "At 6 servers.",
    ]


def test_parts_are_stacked_and_whole_places_stay_whole():
    blocks = list(claim_blocks(paper(plots=[plot("bl", stacked=True), plot(2.0)]), []))
    assert [each.form for each in blocks if isinstance(each, BarChart)] == ["stacked"]
    assert [each.x.format for each in blocks if isinstance(each, LineChart)] == ["d"]
    points = next(each for each in blocks if isinstance(each, Table))
    assert [repr(row[3]) for row in points.rows] == ["'bl'", "2"]


def test_a_native_figure_is_not_said_to_be_from_the_emulator():
    figure = PaperFigure(
        id="a",
        label="Calls",
        where="Figure 7",
        unit="",
        published=1,
        published_basis="hardware",
        ours=2,
        basis="native",
        on="emulator",
    )
    shown = text(paper_blocks(paper(figures=[figure])))
    assert "native" in shown
    assert "emulator" not in shown
