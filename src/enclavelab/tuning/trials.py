"""One trial: what running a configuration gave, and what the search made of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from enclavelab.results import Basis
from enclavelab.tuning.cluster.interface import Site
from enclavelab.tuning.space import Config


@dataclass(frozen=True)
class Evaluation:
    value: float | None = None
    """The objective in its own unit, over the repeats. None if the run failed."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Every figure of the run, over the repeats. Times are in seconds."""
    broken_limits: tuple[str, ...] = ()
    error: str = ""
    """The cause of a failure, then its fix."""
    log: str = ""
    """What a failed run last printed."""
    basis: Basis | None = None
    read: tuple[str, ...] = ()
    """The files that it read, where a recording shows them."""


Evaluate = Callable[[Config, Site], Evaluation]
"""It must pickle to run on a cluster. A run that fails is an Evaluation, not an exception."""


@dataclass(frozen=True)
class Trial:
    number: int
    config: Config
    evaluation: Evaluation
    score: float | None
    """What the strategy was told: higher is better, and the node's speed is taken out."""
    node: str
    started: float
    """In seconds of searching, which leave out any pause before a resume."""
    seconds: float
    reference: bool = False
    """A repeat of the start that gauges its node's speed. The strategy is not told of it."""
