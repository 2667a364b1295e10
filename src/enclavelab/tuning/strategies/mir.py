"""Multiple independent runs (SGXTuner, section 6.2), each with its own start and temperature."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from enclavelab.tuning.search.space import Point
from enclavelab.tuning.strategies.annealing import (
    Annealer,
    AnnealingState,
    Schedule,
    move,
    read_rules,
    why_over,
)
from enclavelab.tuning.strategies.interface import StrategySetup, whole

_PAPERS_WORKERS = 3


@dataclass
class Chain:
    schedule: Schedule
    state: AnnealingState | None = None
    """None until its own random start has been run."""
    trial: int | None = None
    """The one that it waits for."""


class Chains(Annealer):
    """Independent runs of sequential annealing: one of them is SEQSA, and several are MIR."""

    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        self.chains: list[Chain] = []
        self._plan()

    @abstractmethod
    def _count(self) -> int:
        """How many chains there are."""

    def _plan(self) -> None:
        """Chains that have begun are kept, even if there are now fewer nodes."""
        kept = self.chains if self._told else []
        count = max(self._count(), len(kept))
        rules = read_rules(self.setup, count)
        self.chains = kept + [Chain(Schedule(rules, self.random)) for _ in range(count - len(kept))]
        for chain in kept:
            chain.schedule.rules = rules

    def _begin(self, state: AnnealingState, steps: int) -> None:
        self.chains[0].state = state
        for chain in self.chains:
            chain.trial = None
            chain.schedule.steps = steps // len(self.chains)
            chain.schedule.rejections = 0

    def _propose(self, number: int) -> Point | None:
        free = [each for each in self.chains if each.trial is None and not why_over(each.schedule)]
        if not free:
            return None
        chain = min(free, key=lambda each: each.schedule.steps)
        if chain.state is None:
            point: Point | None = self.space.sample(self.random)
        else:
            point = move(self.space, chain.state.point, self.random)
        if point is None:
            self._stuck = True
        else:
            chain.trial = number
        return point

    def _judge(self, number: int, state: AnnealingState) -> None:
        chain = next(each for each in self.chains if each.trial == number)
        chain.trial = None
        held = chain.state.energy if chain.state else None
        # A chain that has never scored walks on, so that it can leave a failing region.
        if chain.schedule.step(held, state.energy) or held is None:
            chain.state = state

    def _why_over(self) -> str | None:
        reasons = [why_over(chain.schedule) for chain in self.chains]
        if not all(reasons):
            return None
        return reasons[0] if len(reasons) == 1 else f"all {len(reasons)} independent runs ended"


class IndependentRuns(Chains):
    OPTIONS: ClassVar[Mapping[str, str]] = {
        **Chains.OPTIONS,
        "workers": "The independent runs. By default one for each node, and at least 3.",
    }

    def _count(self) -> int:
        return whole(self.setup.options, "workers", max(self.setup.slots, _PAPERS_WORKERS))


STRATEGY = IndependentRuns
