"""A paper's conclusions, each with our verdict, and its figures as we can draw them."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Basis, Part

ClaimVerdict = Literal["holds", "fails", "fitted", "needs-hardware"]


class Claim(Part):
    """One of a paper's conclusions, with our verdict on it."""

    id: str
    """Its name for programs."""
    claim: str
    """What the paper says."""
    where: str
    """The paper's table, figure or section."""
    test: str
    """What our figure must be for the claim to hold."""
    unit: str = ""
    """The unit of `paper` and `ours`."""
    paper: float | None = None
    """The paper's figure. It is null if the paper says it only in words."""
    ours: float | None = None
    """Our figure, if we have one."""
    case: str = ""
    """Where the test covers several workloads, the one that `paper` and `ours` are for."""
    basis: Basis | None = None
    """Where ours comes from."""
    verdict: ClaimVerdict
    """Whether the claim passes its test. `fitted` passes, but a constant was chosen so that it
    would."""
    note: str = ""
    """What was fitted, what is known of a failure, or what hardware is needed."""


class Curve(Part):
    """One series of a chart."""

    name: str
    """Its name in the legend."""
    basis: Basis
    """Where its figures come from."""
    points: list[tuple[float | str, float]]
    """Pairs of a place and a value. Places that are numbers make a line, and words make bars."""
    published: bool = False
    """Whether these are the paper's own figures."""


class Plot(Part):
    """One of a paper's charts, as we can draw it."""

    id: str
    """Its name for programs."""
    where: str
    """The paper's figure or table."""
    title: str
    """Its title."""
    x: str
    """The title of the horizontal axis, with its unit."""
    y: str
    """The title of the vertical axis, with its unit."""
    curves: list[Curve] = Field(default_factory=list)
    """Its series."""
    log_x: bool = False
    """Whether the horizontal axis is logarithmic."""
    log_y: bool = False
    """Whether the vertical axis is logarithmic."""
    stacked: bool = False
    """Whether the bars at each place are the parts of a whole."""
    note: str = ""
    """How our experiment differs from the paper's."""
