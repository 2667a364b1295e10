"""A search's trials, what it may spend on them, and what it writes down for another to take up."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.units import parse_duration
from enclavelab.results import Basis
from enclavelab.tuning.cluster.interface import Site
from enclavelab.tuning.search.space import Config, Point, Space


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


@dataclass(frozen=True)
class Budget:
    """Whichever ends first. Both count what was spent before a resume."""

    trials: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.trials is not None and not (isinstance(self.trials, Integral) and self.trials > 0):
            raise BadInput(f"The budget is {self.trials!r} trials.", "Give a whole number from 1.")
        if self.seconds is not None and not self.seconds > 0:
            raise BadInput(f"The budget is {self.seconds!r} seconds.", "Give more than 0.")


@dataclass(frozen=True)
class SearchState:
    trials: list[Trial]
    """Those that have finished, by rising number. One in flight leaves a gap."""
    best: Config | None
    """The strategy's recommendation."""
    recommendations: list[int | None]
    """The number of the recommended trial after the first trial to finish, the second, ..."""
    in_flight: int
    elapsed: float
    seconds_left: float | None
    speeds: dict[str, float]
    """Of the nodes that were gauged, beside the one that ran the start."""
    stopped: str = ""
    """Why the search has ended, once it has."""
    interrupted: bool = False


class StudyChanged(BadInput):
    """The earlier trials were made with other settings."""


@dataclass(frozen=True)
class Begun:
    number: int
    point: Point
    reference: bool
    after: int
    """How many trials had finished by then."""


@dataclass(frozen=True)
class History:
    begun: list[Begun] = field(default_factory=list)
    finished: list[Trial] = field(default_factory=list)
    """In the order in which they finished."""
    recommended: dict[int, int] = field(default_factory=dict)
    """The recommended trial's number, by the count of finished trials at which it changed."""


class TrialJournal:
    """This one keeps nothing. `store.StudyStore` keeps it all."""

    def load(self, space: Space, maximize: bool, method: Mapping[str, Any]) -> History:
        """What earlier searches did. `method` is what this one must have in common with them."""
        return History()

    def begin(self, trial: Begun) -> None:
        """Called before the trial runs."""

    def finish(self, trial: Trial, order: int) -> None:
        """`order` is the count of trials that finished before it."""

    def recommend(self, recommended: Mapping[int, int]) -> None:
        """Called when the recommendation has changed."""

    def abandon(self) -> None:
        """The start failed, so the next search begins afresh."""


def read_budget(given: object) -> Budget:
    """A number of trials, or a duration such as '30m'."""
    if isinstance(given, Budget):
        return given
    text = str(given).strip()
    with suppress(BadInput):
        if text.isdecimal() and int(text):
            return Budget(int(text), None)
        if text[-1:].isalpha() and (seconds := parse_duration(text)):
            return Budget(None, seconds)
    raise BadInput(
        f"The budget cannot be '{text}'.", "Give a number of trials, or a duration such as 30m."
    )
