"""Parallel recombinative simulated annealing (SGXTuner, section 6.2, after Mahfoud and Goldberg),
which breeds a population of configurations. It suits thousands of trials on several nodes.

Each generation pairs the population at random. Two parents make two children by crossover and
mutation, and each child takes its parent's place if the Boltzmann criterion lets it.

The first population is the starting configuration and random ones. The paper gives neither its size
nor its operators. Ours are crossover at one cut, and then a new value for one parameter.
"""

from collections.abc import Mapping
from typing import ClassVar

from enclavelab.tuning.search.space import Point
from enclavelab.tuning.strategies.annealing import Annealer, AnnealingState, Schedule, move
from enclavelab.tuning.strategies.interface import StrategySetup, whole

_POPULATION = 12
"""It keeps 1, 2, 3, 4, 6 or 12 nodes busy to the end of a generation."""


class Recombinative(Annealer):
    OPTIONS: ClassVar[Mapping[str, str]] = {
        **Annealer.OPTIONS,
        "population": "The states in a generation. By default 12 or more, to suit the nodes.",
    }

    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        self.schedule = Schedule(setup, self.random)
        self.population: list[AnnealingState] = []
        self._waiting: list[tuple[int, Point | None]] = []
        """The states of this generation not yet asked for, each with the place that it is for."""
        self._plan()

    def _plan(self) -> None:
        """A population that has begun keeps its size."""
        self.schedule.plan(self.setup)
        suited = _POPULATION + -_POPULATION % max(self.setup.slots, 1)
        self._size = len(self.population) or whole(self.setup.options, "population", suited, 2)

    def _begin(self, state: AnnealingState, steps: int) -> None:
        others = [
            AnnealingState(self.space.sample(self.random), None) for _ in range(self._size - 1)
        ]
        self.population = [state, *others]
        self._waiting = [(place, each.point) for place, each in enumerate(others, 1)]
        self.schedule.steps, self.schedule.rejections = steps, 0

    def _propose(self) -> tuple[int, Point | None] | None:
        if self.schedule.why_over(len(self._asked)):
            return None
        if not self._waiting and not self._asked:
            self._breed()
        return self._waiting.pop(0) if self._waiting else None

    def _breed(self) -> None:
        """In an odd population, the one left over has a child by mutation alone."""
        order = self.random.permutation(self._size).tolist()
        for first in range(0, self._size, 2):
            places = order[first : first + 2]
            parents = [self.population[place].point for place in places]
            for place, crossed in zip(places, self._cross(parents[0], parents[-1]), strict=False):
                if (child := move(self.space, crossed, self.random, most=1)) is None:
                    self._waiting = [(place, None)]
                    return
                self._waiting.append((place, child))

    def _cross(self, one: Point, other: Point) -> tuple[Point, Point]:
        """At one cut. Each child starts as its own parent does, and is its copy if not allowed."""
        cut = int(self.random.integers(1, max(len(one), 2)))
        first, second = one[:cut] + other[cut:], other[:cut] + one[cut:]
        return (
            first if self.space.allows(first) else one,
            second if self.space.allows(second) else other,
        )

    def _judge(self, place: int, state: AnnealingState) -> None:
        held = self.population[place].energy
        if self.schedule.step(held, state.energy) or held is None:
            self.population[place] = state

    def _states(self) -> list[AnnealingState | None]:
        return [*self.population]

    def _why_over(self) -> str | None:
        return self.schedule.why_over()


STRATEGY = Recombinative
