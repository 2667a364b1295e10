"""What every annealer does besides moving: keep the best state, stop, and resume."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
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

    def resume(self, history: Sequence[Asked | Told]) -> None:
        """Replay it. If these rules did not make it, go on from its best state, as cool."""
        on_track = True
        for event in history:
            if isinstance(event, Told):
                self.tell(event)
            elif on_track and self.ask(event.number) != event.point:
                on_track = False
                self._asked.clear()
        if not on_track:
            self._begin(self.best, self._told - 1)
            self._review()

    def _review(self) -> None:
        if not self._asked:
            self.finished = NOWHERE_TO_GO if self._stuck else self._why_over()
