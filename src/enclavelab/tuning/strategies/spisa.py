"""Simultaneous periodically interacting simulated annealing (SGXTuner, section 6.3), in which nodes
share a pool of neighbouring configurations. It suits thousands of trials on several nodes. It moves
only one parameter for each pool, so a budget of a few pools is a poor fit.

Workers empty a pool of the master's one-exchange neighbours, each annealing over those that it
draws. The master then judges the best of their states, and fills the pool again. Line numbers
are those of the paper's procedure.

The workers share the step, the temperature and the count of rejections. Nodes wait only for a
pool's last trials: the paper's Table 1 gives a pool of 65, which takes three nodes 22 rounds.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from enclavelab.tuning.search.space import Point
from enclavelab.tuning.strategies.annealing import Annealer, AnnealingState, Schedule, move
from enclavelab.tuning.strategies.interface import StrategySetup, whole


@dataclass
class PoolWorker:
    state: AnnealingState | None = None
    draws: int = 0


class Spisa(Annealer):
    OPTIONS: ClassVar[Mapping[str, str]] = {
        **Annealer.OPTIONS,
        "workers": "The workers that share a pool. By default one for each node.",
    }

    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        self.schedule = Schedule(setup, self.random)
        self.master = AnnealingState(setup.start, None)
        self.workers: list[PoolWorker] = []
        self._pool: list[Point] = []
        self._fixed_workers = whole(setup.options, "workers", 0, int("workers" in setup.options))

    def _plan(self) -> None:
        self.schedule.plan(self.setup)

    def _begin(self, state: AnnealingState, steps: int) -> None:
        self.master, self.workers, self._pool = state, [], []
        self.schedule.steps, self.schedule.rejections = steps, 0

    def _propose(self) -> tuple[int, Point | None] | None:
        # Line 4 looks at rej only between pools.
        if self.schedule.why_over(len(self._asked), may_converge=not self.workers):
            return None
        if not self.workers:
            self._fill_pool()
        if not self._pool:
            return None
        free = [place for place in range(len(self.workers)) if place not in self._asked.values()]
        # A trial asked for while all are busy means one more node, so nodes may come and go.
        if not free and not self._fixed_workers:
            free = [len(self.workers)]
            self.workers.append(PoolWorker())
        if not free:
            return None
        place = min(free, key=lambda place: self.workers[place].draws)
        self.workers[place].draws += 1
        return place, self._pool.pop()

    def _fill_pool(self) -> None:
        """Lines 5 and 6."""
        pool = list(self.space.neighbours(self.master.point))
        if not pool and (other := move(self.space, self.master.point, self.random)):
            pool = [other]
        self._stuck = not pool
        self._pool = [pool[index] for index in self.random.permutation(len(pool))]
        self.workers = [PoolWorker() for _ in range(self._fixed_workers)]

    def _judge(self, place: int, state: AnnealingState) -> None:
        """Lines 8 to 24."""
        worker = self.workers[place]
        if self.schedule.step(worker.state.energy if worker.state else None, state.energy):
            worker.state = state
        if not self._pool and not self._asked:
            self._synchronise(state)

    def _synchronise(self, last: AnnealingState) -> None:
        """Lines 26 to 31. A master that has never scored walks on, to leave a failing region."""
        states = [worker.state for worker in self.workers if worker.state]
        offered = max(states, key=lambda state: state.energy or 0, default=last)
        if self.master.energy is None or self.schedule.accepts(self.master.energy, offered.energy):
            self.master = offered
        self.workers = []

    def _states(self) -> list[AnnealingState | None]:
        return [self.master]

    def _why_over(self) -> str | None:
        return self.schedule.why_over(may_converge=not self.workers)


STRATEGY = Spisa
