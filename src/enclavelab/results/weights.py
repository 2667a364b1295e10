"""How much each parameter of a study matters. The basis is that of the study's trials."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part


class Weight(Part):
    name: str
    nca: float
    """Its share, from 0 to 1, by neighbourhood component analysis."""
    forest: float
    """Its share by the cross-check: what a forest's held-out error gains when it is shuffled."""


class Weights(Part):
    outcome: Literal["weighed", "too-few-trials", "unexplained"]
    note: str
    """A sentence on how far to trust the weights, or on why there are none."""
    trials: int
    """Those with a score."""
    left_out: int = 0
    """Trials that failed or broke a limit."""
    parameters: list[Weight] = Field(default_factory=list)
    """The heaviest first. Empty unless the outcome is `weighed`."""
    unvaried: list[str] = Field(default_factory=list)
    """Parameters that had one value in every trial with a score, and so have no weight."""
    agree: bool | None = None
    """Both methods explain the scores, and by the same parameters."""
    nca_explained: float | None = None
    """The share of the variance in held-out scores that it predicts. Below 0 is none."""
    forest_explained: float | None = None
    regularisation: float | None = None
    """NCA's, chosen by cross-validation."""
