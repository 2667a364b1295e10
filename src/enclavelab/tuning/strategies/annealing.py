"""What the four kinds of simulated annealing share: moves, the schedule, stopping and resuming.

They follow section 6 of Mazzeo, Arnautov, Fetzer and Romano, "SGXTuner: Performance Enhancement of
Intel SGX Applications via Stochastic Optimization", and use none of that tool's code. The paper's
own settings are steps = 10000 and workers = 3.

The paper leaves these open:

- A move in `seqsa` and `mir` is section 6.3's neighbour: one or two parameters, equally often, get
  a new value that is drawn uniformly.
- The probes that set the first temperature are the search's own first moves. All are accepted, so
  none is wasted or holds up a node. Ties and failures do not count.
- The last temperature is a share of the first, so the objective's unit does not matter. The default
  `cooling` is fitted: it brings the temperature down to the mean loss of a move a third of the way
  through, which is when section 7.4 sees the search settle.
- A trial that fails or breaks a limit is a rejection.
- Every trial after the start is a step, including a worker's first draw and the random starts.
- A configuration that is met again is run again, since scores are noisy.
- The result is the best state seen. The paper returns the last, and notes that it can be worse.

A larger budget means a larger k_max, so a search that is extended warms up again.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import fmean
from typing import ClassVar, NamedTuple

import numpy as np

from enclavelab.core.errors import BadInput
from enclavelab.tuning.search.space import Point, Space
from enclavelab.tuning.strategies.interface import Asked, Strategy, StrategySetup, Told, whole

_PAPERS_STEPS = 10_000
_PATIENCE_SHARE = 0.03
_LEAST_PATIENCE = 20
_TRIES = 100


class Schedule:
    """The step k, the temperature T and the rejection count rej, which workers may share."""

    def __init__(self, setup: StrategySetup, random: np.random.Generator, runs: int = 1) -> None:
        self.plan(setup, runs)
        self.steps = self.rejections = 0
        self._random, options = random, setup.options
        self._probes: list[float] = []
        self._acceptance = _positive(options, "acceptance", 1) or 0.98
        self._cooling = _positive(options, "cooling", 1) or 1e-5
        self.initial_temperature = first = _positive(options, "initial_temperature")
        self._final_temperature = last = _positive(options, "final_temperature")
        if first and last and last > first:
            raise BadInput(
                "The option final_temperature is above initial_temperature.", "Make it the lower."
            )

    def plan(self, setup: StrategySetup, runs: int = 1) -> None:
        """Set k_max and rej_max, for one of `runs` independent runs that share the budget."""
        budgeted = math.ceil((setup.budget - 1) / runs) if setup.budget else _PAPERS_STEPS
        self.most_steps = steps = whole(setup.options, "steps", max(budgeted, 1))
        # 3% of a small budget would end the search before it had seen its own neighbourhood.
        neighbours = sum(len(dimension.values) - 1 for dimension in setup.space.dimensions)
        floor = min(max(neighbours, _LEAST_PATIENCE), round(_PATIENCE_SHARE * _PAPERS_STEPS))
        self.patience = whole(setup.options, "patience", max(round(_PATIENCE_SHARE * steps), floor))
        self._probes_wanted = whole(setup.options, "probes", min(10, max(steps // 5, 2)))

    @property
    def temperature(self) -> float:
        """Equation 3. It is infinite until the probe moves have been made."""
        first, last = self.initial_temperature, self._final_temperature
        if first is None:
            return math.inf
        ratio = min(last / first, 1) if last else self._cooling
        return first * math.pow(ratio, min(self.steps / self.most_steps, 1))

    def why_over(self, in_flight: int = 0, may_converge: bool = True) -> str | None:
        """Which stopping rule forbids another step, if one does."""
        if may_converge and self.rejections >= self.patience:
            return f"converged, with {self.patience} moves rejected since the last improvement"
        if self.steps + in_flight >= self.most_steps:
            return f"all {self.most_steps} steps were taken"
        return None

    def accepts(self, held: float | None, offered: float | None) -> bool:
        """Equation 1. A failure never replaces a state, and any score replaces a failure."""
        if offered is None or held is None:
            return offered is not None
        if offered >= held:
            return True
        temperature = self.temperature
        return temperature > 0 and self._random.random() <= math.exp((offered - held) / temperature)

    def step(self, held: float | None, offered: float | None) -> bool:
        """Judge one move, and cool. A worse state that is accepted leaves rej as it was."""
        accepted = self.accepts(held, offered)
        if not accepted:
            self.rejections += 1
        elif held is not None and offered is not None:
            if offered >= held:
                self.rejections = 0
            self._probe(abs(held - offered))
        self.steps += 1
        return accepted

    def _probe(self, difference: float) -> None:
        """Equation 2. A good move is a bad one taken backwards, so both kinds count."""
        if self.initial_temperature is None and difference > 0:
            self._probes.append(difference)
            if len(self._probes) >= self._probes_wanted:
                self.initial_temperature = fmean(self._probes) / -math.log(self._acceptance)


class AnnealingState(NamedTuple):
    point: Point
    energy: float | None
    """Its score. None if it failed, or has not been run."""


class Annealer(Strategy):
    OPTIONS: ClassVar[Mapping[str, str]] = {
        "steps": "The steps over which it cools, and the most that it takes. By default they "
        "are the budget, or else 10,000. A budget in time does not speed up the "
        "cooling, so give this too.",
        "patience": "How many rejected moves since the last improvement end the search. By "
        "default it is 3% of steps, or more for a small budget.",
        "acceptance": "The chance that the first temperature accepts a usual bad move (0.98).",
        "probes": "The moves from which the first temperature is worked out (10, or a fifth "
        "of steps if that is less).",
        "cooling": "The last temperature divided by the first (0.00001).",
        "initial_temperature": "The first temperature in the objective's unit, in place of probes.",
        "final_temperature": "The last temperature in the objective's unit, in place of cooling.",
    }

    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        self._told = 0
        self._asked: dict[int, int] = {}
        """The place that each trial in flight is for: a chain, a worker or a parent."""
        self._stuck = False

    @abstractmethod
    def _plan(self) -> None:
        """Take what depends on the setup's budget and slots."""

    @abstractmethod
    def _begin(self, state: AnnealingState, steps: int) -> None:
        """Start from `state`, as cool as if `steps` trials had been run."""

    @abstractmethod
    def _propose(self) -> tuple[int, Point | None] | None:
        """A place and its next point, which is None if no move is allowed. None to wait."""

    @abstractmethod
    def _judge(self, place: int, state: AnnealingState) -> None:
        """Take the result of a proposal."""

    @abstractmethod
    def _why_over(self) -> str | None:
        """Called only when no trial is in flight."""

    @abstractmethod
    def _states(self) -> Sequence[AnnealingState | None]:
        """Those from which it makes its moves."""

    def held_energy(self) -> float | None:
        """The score of its best present state, which may be worse than one that it has left."""
        energies = (state.energy for state in self._states() if state)
        return max((energy for energy in energies if energy is not None), default=None)

    def ask(self, number: int) -> Point | None:
        if not self.finished and (proposal := self._propose()):
            place, point = proposal
            if point is not None:
                self._asked[number] = place
                return point
            self._stuck = True
        self._review()
        return None

    def tell(self, trial: Told) -> None:
        state = AnnealingState(trial.point, trial.score)
        super().tell(trial)
        if not self._told:
            self._begin(state, 0)
        elif trial.number in self._asked:
            self._judge(self._asked.pop(trial.number), state)
        self._told += 1
        self._review()

    def replan(self, setup: StrategySetup) -> None:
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
            self._begin(AnnealingState(self.best.point, self.best.score), self._told - 1)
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
            self.finished = "no other configuration is allowed" if self._stuck else self._why_over()


def _likely_setups(
    setup: StrategySetup, history: Sequence[Asked | Told]
) -> Iterator[StrategySetup]:
    """Today's, then those of a search that spent its budget or had none, with its slots full."""
    spent = 1 + max((event.number for event in history), default=0)
    flying = accumulate(1 if isinstance(event, Asked) else -1 for event in history[1:])
    for slots in dict.fromkeys([setup.slots, max(flying, default=1)]):
        for budget in dict.fromkeys([setup.budget, spent, None]):
            yield replace(setup, budget=budget, slots=slots)


def move(space: Space, point: Point, random: np.random.Generator, most: int = 2) -> Point | None:
    """An allowed point with 1 to `most` values redrawn. None if no other point was found.

    Where the constraints leave no such neighbour, it is any other point.
    """
    axes = [axis for axis, each in enumerate(space.dimensions) if len(each.values) > 1]
    if not axes:
        return None
    for _ in range(_TRIES):
        other = list(point)
        count = 1 + int(random.integers(min(most, len(axes))))
        for choice in random.permutation(len(axes))[:count]:
            axis = axes[choice]
            size = len(space.dimensions[axis].values)
            other[axis] = (other[axis] + int(random.integers(1, size))) % size
        if space.allows(tuple(other)):
            return tuple(other)
    samples = (space.sample(random) for _ in range(_TRIES))
    return next((sample for sample in samples if sample != point), None)


def _positive(options: Mapping[str, float], name: str, high: float = math.inf) -> float | None:
    """None if it was not given. The bounds themselves are refused."""
    value = options.get(name)
    if value is not None and not 0 < value < high:
        below = f" and below {high:g}" if math.isfinite(high) else ""
        raise BadInput(f"The option {name} cannot be {value:g}.", f"Give a number above 0{below}.")
    return value
