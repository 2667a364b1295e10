"""SGXGauge's claims about files can fail."""

from types import SimpleNamespace

import pytest

from enclavelab.research.suite.papers import sgxgauge_judges as judges
from enclavelab.results.claims import Curve, Plot


@pytest.mark.parametrize(
    ("files", "read", "write", "holds"),
    [
        ("encrypted", 50, 20, True),
        ("encrypted", 50, 4, False),  # 75% of the bandwidth is lost, which is near 95%.
        ("encrypted", 250, 20, False),
        ("plain", 1.5, 1.55, True),
        ("plain", 1.5, 1.1, False),  # A slowdown that is near the paper's 1.56.
    ],
)
def test_a_cost_far_from_the_papers_fails(files, read, write, holds):
    curve = Curve(name=files, basis="predicted", points=[("read", read), ("write", write)])
    plot = Plot(id="fig-10", where="Fig. 10", title="Files", x="", y="slowdown", curves=[curve])
    judge = judges.plain_files if files == "plain" else judges.encrypted_files
    assert judge(SimpleNamespace(plots=[plot])).passed is holds
