"""What every strategy provides: it is asked for points, and told their scores.

A file in this folder that sets `STRATEGY` to a subclass of `Strategy` adds a strategy under the
file's name. random.py is the shortest example. A search resumes by replaying the earlier calls, so
a strategy must take its chance from `self.random` or from the setup's seed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from enclavelab.core.errors import BadInput
from enclavelab.tuning.search.space import Point, Space

Prior = Callable[[NDArray[np.int64]], NDArray[np.float64]]
"""A quick guess at the score of each row of points, in any unit. NaN expects a failure."""


@dataclass(frozen=True)
class StrategySetup:
    space: Space
    start: Point
    seed: int = 0
    budget: int | None = None
    """The trials that the search will run, if that is known."""
    slots: int = 1
    """How many trials may be in flight."""
    prior: Prior | None = None
    options: Mapping[str, float] = field(default_factory=dict)
    """Some of the strategy's `OPTIONS`."""


@dataclass(frozen=True)
class Asked:
    number: int
    point: Point


@dataclass(frozen=True)
class Told:
    number: int
    point: Point
    score: float | None
    """Higher is better. None is a trial that failed or broke a limit."""


class Strategy(ABC):
    """The search runs the start as trial 0 and tells its score before it asks for anything.

    The same setup and the same calls in the same order give the same answers.
    """

    OPTIONS: ClassVar[Mapping[str, str]] = {}
    """What each of its options means, by name."""
    uses_prior: ClassVar[bool] = False

    def __init__(self, setup: StrategySetup) -> None:
        self.setup = setup
        self.space = setup.space
        self.random = np.random.default_rng(setup.seed)
        self.finished: str | None = None
        """Why it wants no more trials, once that is so."""
        self.best = Told(0, setup.start, None)

    @abstractmethod
    def ask(self, number: int) -> Point | None:
        """An allowed point, or None if it has finished or waits for a trial in flight."""

    def tell(self, trial: Told) -> None:
        """Trials may be told in any order. This keeps the `best` of them."""
        if trial.score is not None and (self.best.score is None or trial.score > self.best.score):
            self.best = trial

    def recommend(self) -> Point | None:
        """The best of the points that scored. Calling it changes no later answer."""
        return None if self.best.score is None else self.best.point

    def resume(self, history: Sequence[Asked | Told]) -> None:
        """Catch up with an earlier search. Trials asked for and not told will be run again."""
        for event in history:
            if isinstance(event, Told):
                self.tell(event)
            else:
                self._recall(event)

    def _recall(self, trial: Asked) -> None:
        """Get to where asking for it would lead. A strategy may know a quicker way."""
        self.ask(trial.number)


def whole(options: Mapping[str, float], name: str, default: int, least: int = 1) -> int:
    value = options.get(name, default)
    if not (value >= least and float(value).is_integer()):
        raise BadInput(
            f"The option {name} cannot be {value:g}.", f"Give a whole number, {least} or more."
        )
    return int(value)
