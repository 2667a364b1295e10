"""Sequential simulated annealing (SGXTuner, section 6.1). It runs one trial at a time, and needs
thousands of them.
"""

from dataclasses import dataclass

from enclavelab.tuning.search.space import Point
from enclavelab.tuning.strategies.annealing import Annealer, AnnealingState, Schedule, move
from enclavelab.tuning.strategies.interface import StrategySetup


@dataclass
class Chain:
    schedule: Schedule
    state: AnnealingState | None = None
    """None until its own random start has been run."""


class Sequential(Annealer):
    """It has one chain. MIR is the same with several."""

    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        self.chains: list[Chain] = []
        self._plan()

    def _count(self) -> int:
        return 1

    def _plan(self) -> None:
        """Chains that have begun are kept, even if there are now fewer nodes."""
        kept = self.chains if self._told else []
        count = max(self._count(), len(kept))
        for chain in kept:
            chain.schedule.plan(self.setup, count)
        added = [Chain(Schedule(self.setup, self.random, count)) for _ in range(count - len(kept))]
        self.chains = kept + added

    def _begin(self, state: AnnealingState, steps: int) -> None:
        self.chains[0].state = state
        for chain in self.chains:
            chain.schedule.steps, chain.schedule.rejections = steps // len(self.chains), 0

    def _propose(self) -> tuple[int, Point | None] | None:
        free = [
            (chain.schedule.steps, place)
            for place, chain in enumerate(self.chains)
            if place not in self._asked.values() and not chain.schedule.why_over()
        ]
        if not free:
            return None
        _, place = min(free)
        if state := self.chains[place].state:
            return place, move(self.space, state.point, self.random)
        return place, self.space.sample(self.random)

    def _judge(self, place: int, state: AnnealingState) -> None:
        chain = self.chains[place]
        held = chain.state.energy if chain.state else None
        # A chain that has never scored walks on, so that it can leave a failing region.
        if chain.schedule.step(held, state.energy) or held is None:
            chain.state = state

    def _states(self) -> list[AnnealingState | None]:
        return [chain.state for chain in self.chains]

    def _why_over(self) -> str | None:
        reasons = [chain.schedule.why_over() for chain in self.chains]
        if not all(reasons):
            return None
        return reasons[0] if len(reasons) == 1 else f"all {len(reasons)} independent runs ended"


STRATEGY = Sequential
