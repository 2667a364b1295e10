"""The paper's searches, over replays of one recording on the paper's machine."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np

from enclavelab.jobs.spaces import ready_space
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import PricedServer, Share, TooFewResponders
from enclavelab.profiles.replays import with_values
from enclavelab.research.claims import NoFigure
from enclavelab.research.tuner_paper.published import (
    ANNEALERS,
    NODES,
    PARAMETERS,
    PATIENCE,
    RUNS,
    SPACE,
    Program,
)
from enclavelab.research.tuner_paper.surface import Surface
from enclavelab.results.contest import Found, Tuned
from enclavelab.results.study import Values
from enclavelab.tuning.search.space import Point, Space, dimension
from enclavelab.tuning.search.trials import Evaluation, Trial
from enclavelab.tuning.strategies.annealing import Annealer
from enclavelab.tuning.strategies.interface import StrategySetup, Told
from enclavelab.tuning.strategies.registry import strategy_class
from enclavelab.tuning.weights import parameter_weights

Spread = Callable[[Callable[[Point], float | None], Sequence[Point]], Sequence[float | None]]
"""Makes a replay for each point, side by side."""

RANDOM_STARTS = 1001
_DIGITS = 3
"""Of a gain. A replay cannot tell a smaller one from none."""


@dataclass(frozen=True)
class Effort:
    steps: int
    """Of each annealer, and of each of MIR's runs."""
    seconds: int
    """Of each recorded load."""
    shortened: int
    """How many times shorter a replay for the surface is than that of a winner."""
    replays: int
    """For each program's surface."""
    recordings: int
    seeds: int
    """For each recording."""


class _Walk(NamedTuple):
    winner: Point
    trials: int
    held: list[float]


class Replayed:
    """One of the paper's programs, ready to be served under any point of its Table 1."""

    def __init__(
        self, program: Program, profile: Profile, settings: Settings, effort: Effort, check: Share
    ) -> None:
        self.program, self._settings, self._effort, self._check = program, settings, effort, check
        self._server = PricedServer(profile, settings, progress=check)
        table = ready_space(SPACE).parameters
        self.table = Space(tuple(dimension(name, table[name]) for name in PARAMETERS))
        self._space = self.table.including(program.expert)
        self.start = self.throughput(program.expert) or 0.0
        if not self.start:
            raise NoFigure(f"{program.name} would hang at the expert's start.")

    def throughput(self, config: Values, connections: int = 0, shortened: int = 1) -> float | None:
        """None if the program would hang."""
        try:
            peak = self._server.peak(
                with_values(self._settings, **{name: float(n) for name, n in config.items()}),
                connections=connections or self.program.connections,
                shortened=shortened,
                progress=self._check,
            )
        except TooFewResponders:
            return None
        return self._server.window.requests / peak.seconds

    def surface(self, seed: int, spread: Spread) -> Surface:
        def replay(point: Point) -> float | None:
            return self.throughput(self._space.config(point), shortened=self._effort.shortened)

        random = np.random.default_rng([seed, 2])
        return Surface(self._space, partial(spread, replay), self._effort.replays, random)

    def tuned(self, surface: Surface, seeds: Sequence[int], spread: Spread) -> list[Tuned]:
        """The whole experiment once for each seed. The weights are from all of them together."""
        states: dict[Point, float] = {}
        walks = [[self._search(surface, n, seed, states) for n in ANNEALERS] for seed in seeds]
        winners = [*{walk.winner for each in walks for walk in each}]
        replayed = spread(lambda point: self._gain(self._space.config(point)), winners)
        gains = {point: gain or 0 for point, gain in zip(winners, replayed, strict=True)}
        theirs = {name: self._gain(self.program.optima[name]) for name in ANNEALERS}

        def found(name: str, walk: _Walk) -> Found:
            return Found(
                strategy=name,
                winner=self._space.config(walk.winner),
                gain=gains[walk.winner],
                latency_gain=gains[walk.winner],  # Little's law, as each client awaits its reply.
                trials=walk.trials,
                rounds=len(walk.held),
                held=walk.held,
                paper_winner=self.program.optima[name],
                paper_winner_gain=theirs[name],
            )

        usual, weights = self._usual(surface, seeds[0]), self._weights(states)
        return [
            Tuned(
                program=self.program.name,
                basis="predicted",
                start=self.program.expert,
                searches=[found(*pair) for pair in zip(ANNEALERS, each, strict=True)],
                random_gain=max(gains[walk.winner] for walk in each) / usual if usual else None,
                weights=weights,
                paper_heaviest=self.program.heaviest,
            )
            for each in walks
        ]

    def _gain(self, config: Values) -> float:
        """From a full replay, since the surface is rough and a winner's trial was lucky."""
        return round((self.throughput(config) or 0) / self.start, _DIGITS)

    def _search(self, surface: Surface, name: str, seed: int, states: dict[Point, float]) -> _Walk:
        """In rounds of one trial for each node, since the paper's trials are equally long.

        The points that the annealer comes to hold as its best are added to `states`.
        """
        self._check(0)
        start, steps = self._space.point(self.program.expert), self._effort.steps
        options = {"steps": steps, "patience": PATIENCE}
        annealer = strategy_class(name)(
            StrategySetup(self._space, start, seed, slots=NODES, options=options)
        )
        assert isinstance(annealer, Annealer)
        noise = np.random.default_rng([seed, 3, ANNEALERS.index(name)])
        first = surface.at(start) or self.start
        annealer.tell(Told(0, start, first))
        held, trials, scored = [], 1, {first: start}
        while not annealer.finished:
            asked: list[Told] = []
            while len(asked) < NODES and (point := annealer.ask(trials)) is not None:
                if score := surface.at(point):
                    score *= math.exp(noise.normal(0, surface.scatter / math.sqrt(RUNS)))
                    scored[score] = point
                asked.append(Told(trials, point, score))
                trials += 1
            for trial in asked:
                annealer.tell(trial)
            if energy := annealer.held_energy():
                states[scored[energy]] = energy
            held += [(energy or 0) / first] * bool(asked)
        return _Walk(annealer.recommend() or start, trials, held)

    def _usual(self, surface: Surface, seed: int) -> float:
        """The median configuration's throughput over the expert's."""
        random = np.random.default_rng([seed, 1])
        draws = (self.table.config(self.table.sample(random)) for _ in range(RANDOM_STARTS))
        usual = median(surface.at(self._space.point(config)) or 0 for config in draws)
        return usual / (surface.at(self._space.point(self.program.expert)) or self.start)

    def _weights(self, states: dict[Point, float]) -> dict[str, float]:
        """Section 7.5 weighs the states selected as optimal along the way, not every trial."""
        trials = [
            Trial(number, self._space.config(point), Evaluation(score), score, "", 0, 0)
            for number, (point, score) in enumerate(sorted(states.items()))
        ]
        return {each.name: each.nca for each in parameter_weights(self._space, trials).parameters}
