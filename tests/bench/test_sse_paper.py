"""The claims of `bench --paper sse`, on curves that are made up to pass or fail them."""

import pytest

from enclavelab.research.claims import score
from enclavelab.research.suite.papers.sse_claims import CONCLUSIONS
from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Curve, Plot


def verdicts(plot, **curves):
    drawn = [
        Curve(name=name.replace("_", "-"), basis="predicted", points=list(points))
        for name, points in curves.items()
    ]
    plots = [Plot(id=plot, where="", title="", x="", y="", curves=drawn)]
    paper = PaperComparison(name="sse", source="", machine="", figures=[], notes=[], plots=plots)
    claims = score(CONCLUSIONS, paper).claims
    return {each.id: each.verdict for each in claims if each.verdict != "needs-hardware"}


@pytest.mark.parametrize(
    ("exitless", "verdict"),
    [([2, 4, 6, 7, 6, 5, 4, 3], "holds"), ([3, 3, 3, 5, 6, 7, 8, 9], "fails")],
)
def test_figure_3_needs_a_rise_and_a_fall(exitless, verdict):
    found = verdicts("lighttpd", EX_L=enumerate(exitless, 1), EX_B=enumerate(range(1, 9), 1))
    assert list(found.values()) == [verdict] * 4


def test_a_benchmark_is_compared_only_with_the_servers_that_it_stands_for():
    rates = {"sse-server": 4e5, "nginx": 3e5, "sse-database": 1e5, "redis": 1e5}
    assert verdicts("syscall-rates", servers=rates.items())["benchmark-rates"] == "holds"
    rates["sse-database"] = 3e5
    assert verdicts("syscall-rates", servers=rates.items())["benchmark-rates"] == "fails"
    del rates["redis"]
    assert verdicts("syscall-rates", servers=rates.items()) == {}
