"""A claim's verdict follows from its test, and the screen and the page show it with its basis."""

import pytest

from enclavelab.report.terminal import screen
from enclavelab.report.view import View
from enclavelab.report.views.claims import claim_blocks
from enclavelab.research import claims
from enclavelab.research.claims import Conclusion, NeedsHardware, NoFigure, curve_of, score
from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Curve, Plot


def doubles(**more):
    def judge(ratio):
        if isinstance(ratio, Exception):
            raise ratio
        return claims.Tested(ratio, claims.is_close(ratio, 2), "predicted")

    return Conclusion("doubles", "It doubles.", "Figure 1", "Near 2.", judge, 2, "x", **more)


@pytest.mark.parametrize(
    ("ours", "fitted", "verdict", "note"),
    [
        (2.9, "", "holds", ""),
        (2.9, "By the exit's cost.", "fitted", "By the exit's cost."),
        (3.1, "By the exit's cost.", "fails", "Too dear."),
        (1.3, "", "fails", "Too dear."),
        (NeedsHardware("It needs counters."), "", "needs-hardware", "It needs counters."),
    ],
)
def test_the_verdict_follows_from_the_test(ours, fitted, verdict, note):
    [claim], untested = score([doubles(fitted=fitted, learnt="Too dear.")], ours)
    assert (claim.verdict, claim.note, untested) == (verdict, note, [])


def test_a_claim_that_was_not_run_has_no_verdict():
    assert score([doubles()], NoFigure("Not run.")) == ([], ["It doubles (doubles). Not run."])


def test_a_published_curve_is_never_taken_for_ours():
    theirs = Curve(name="a", basis="hardware", points=[(1, 2)], published=True)
    with pytest.raises(NoFigure):
        curve_of([Plot(id="p", where="", title="", x="", y="", curves=[theirs])], "p", "a")


def test_the_screen_gives_our_figure_with_its_basis():
    paper = PaperComparison(name="", source="", machine="", figures=[])
    view = View("", "", "", [], list(claim_blocks(paper, score([doubles()], 4.0).claims)))
    text = " ".join(" ".join(line.plain for line in screen(view)).split())
    assert text.endswith("fails: 1 fails It doubles. Paper 2x. Ours 4x (predicted).")
