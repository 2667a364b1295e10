"""A paper's conclusions, each with our verdict, and its figures as we can draw them."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Basis, Part

ClaimVerdict = Literal["holds", "fails", "fitted", "needs-hardware"]


class Claim(Part):
    id: str
    claim: str
    where: str
    """The paper's table, figure or section."""
    test: str
    """What our figure must be for the claim to hold."""
    unit: str = ""
    paper: float | None = None
    """None if the paper says it only in words."""
    ours: float | None = None
    case: str = ""
    """Where the test covers several workloads, the one that `paper` and `ours` are for."""
    basis: Basis | None = None
    verdict: ClaimVerdict
    """`fitted` passes its test, but a constant was chosen so that it would."""
    note: str = ""
    """What was fitted, what is known of a failure, or what hardware is needed."""


class Curve(Part):
    name: str
    basis: Basis
    points: list[tuple[float | str, float]]
    """Places that are numbers make a line, and those that are words make bars."""
    published: bool = False
    """Whether these are the paper's own figures."""


class Plot(Part):
    id: str
    where: str
    """The paper's figure or table."""
    title: str
    x: str
    y: str
    """The titles of the axes, with their units."""
    curves: list[Curve] = Field(default_factory=list)
    log_x: bool = False
    log_y: bool = False
    stacked: bool = False
    """Whether the bars at each place are the parts of a whole."""
    note: str = ""
    """How our experiment differs from the paper's."""
