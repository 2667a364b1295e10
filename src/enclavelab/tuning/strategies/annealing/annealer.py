"""What every annealer does besides moving: keep the best state, stop, and resume."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import ClassVar, NamedTuple

from enclavelab.tuning.space import Point
from enclavelab.tuning.strategies.annealing import schedule
from enclavelab.tuning.strategies.annealing.schedule import Schedule
from enclavelab.tuning.strategies.interface import Asked, Setup, Strategy, Told

NOWHERE_TO_GO = "no other configuration is allowed"


class State(NamedTuple):
    point: Point
    energy: float | None
    """Its score. None if it failed, or has not been run."""


def why_over(run: Schedule, in_flight: int = 0, may_converge: bool = True) -> str | None:
    """Which stopping rule forbids another step, if one does."""
    if may_converge and run.converged:
        return f"converged, with {run.rules.patience} moves rejected since the last improvement"
    if run.steps + in_flight >= run.rules.steps:
        return f"all {run.rules.steps} steps were taken"
    return None


class Annealer(Strategy):
    OPTIONS: ClassVar[Mapping[str, str]] = schedule.OPTIONS

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.best = State(setup.start, None)
        self._told = 0
        self._asked: set[int] = set()
        self._stuck = False

    @abstractmethod
    def _plan(self) -> None:
        """Take what depends on the setup's budget and slots."""

    @abstractmethod
    def _begin(self, state: State, steps: int) -> None:
        """Start from `state`, as cool as if `steps` trials had been run."""

    @abstractmethod
    def _propose(self, number: int) -> Point | None:
        """None if it waits, is over, or has set `_stuck`."""

    @abstractmethod
    def _judge(self, number: int, state: State) -> None:
        """Take the result of a proposal."""

    @abstractmethod
    def _why_over(self) -> str | None:
        """Called only when no trial is in flight."""

    def ask(self, number: int) -> Point | None:
        point = None if self.finished else self._propose(number)
        if point is None:
            self._review()
        else:
            self._asked.add(number)
        return point

    def tell(self, trial: Told) -> None:
        state = State(trial.point, trial.score)
        if trial.score is not None and (self.best.energy is None or trial.score > self.best.energy):
            self.best = state
        if not self._told:
            self._begin(state, 0)
        elif trial.number in self._asked:
            self._asked.remove(trial.number)
            self._judge(trial.number, state)
        self._told += 1
        self._review()

    def recommend(self) -> Point | None:
        return None if self.best.energy is None else self.best.point

    def replan(self, setup: Setup) -> None:
        """Go on under another budget or number of slots, from the same states and step."""
        self.setup = setup
        self._plan()
        self._review()

    def resume(self, history: Sequence[Asked | Told]) -> None:
        """Replay it under the budget and slots that made it, as they set each temperature.

        If no one setup did, go on from its best state, as cool as its length makes it.
        """
        setup = self.setup
        likely = _likely_setups(setup, history)
        self.replan(next((each for each in likely if type(self)(each)._replay(history)), setup))
        exact = self._replay(history)
        self.replan(setup)
        if not exact:
            self._begin(self.best, self._told - 1)
            self._review()

    def _replay(self, history: Sequence[Asked | Told]) -> bool:
        """Whether it asked for the same points. Past a difference it only notes the best."""
        exact = True
        for event in history:
            if isinstance(event, Told):
                self.tell(event)
            elif exact and self.ask(event.number) != event.point:
                exact = False
                self._asked.clear()
        return exact

    def _review(self) -> None:
        if not self._asked:
            self.finished = NOWHERE_TO_GO if self._stuck else self._why_over()


def _likely_setups(setup: Setup, history: Sequence[Asked | Told]) -> Iterator[Setup]:
    """Today's, then those of a search that spent its budget or had none, with its slots full."""
    spent = 1 + max((event.number for event in history), default=0)
    flying = accumulate(1 if isinstance(event, Asked) else -1 for event in history[1:])
    for slots in dict.fromkeys([setup.slots, max(flying, default=1)]):
        for budget in dict.fromkeys([setup.budget, spent, None]):
            yield replace(setup, budget=budget, slots=slots)
