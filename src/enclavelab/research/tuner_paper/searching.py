"""The paper's searches, over replays of one recording on the paper's machine."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import numpy as np

from enclavelab.jobs.spaces import ready_space
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import PricedServer, Share, TooFewResponders
from enclavelab.profiles.replays import with_values
from enclavelab.research.claims import NoFigure
from enclavelab.research.tuner_paper.published import NODES, PARAMETERS, SPACE, Program
from enclavelab.results.contest import Found, Tuned
from enclavelab.results.study import Values
from enclavelab.tuning.search.space import Point, Space, dimension
from enclavelab.tuning.search.trials import Evaluation, Trial
from enclavelab.tuning.strategies.annealing import Annealer
from enclavelab.tuning.strategies.interface import StrategySetup, Told
from enclavelab.tuning.strategies.registry import strategy_class
from enclavelab.tuning.weights import parameter_weights

RANDOM_STARTS = 15
_DIGITS = 3
"""Of a gain. A replay cannot tell a smaller one from none."""


@dataclass(frozen=True)
class Effort:
    steps: int
    """Of each annealer, and of each of MIR's runs."""
    seconds: int
    """Of each recorded load."""
    shortened: int
    """How many times shorter a trial's replay is than that of a winner."""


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
        self._scores: dict[Point, float | None] = {}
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

    def _score(self, point: Point) -> float | None:
        if point not in self._scores:
            config = self._space.config(point)
            self._scores[point] = self.throughput(config, shortened=self._effort.shortened)
        return self._scores[point]

    def search(self, name: str, seed: int, stepped: Callable[[], None]) -> Found:
        """In rounds of one trial for each node, since the paper's trials are equally long."""
        start, steps = self._space.point(self.program.expert), self._effort.steps
        annealer = strategy_class(name)(
            StrategySetup(self._space, start, seed, slots=NODES, options={"steps": steps})
        )
        assert isinstance(annealer, Annealer)
        first = self._score(start) or self.start
        annealer.tell(Told(0, start, first))
        held, trials = [], 1
        while not annealer.finished:
            asked: list[Told] = []
            while len(asked) < NODES and (point := annealer.ask(trials)) is not None:
                asked.append(Told(trials, point, self._score(point)))
                trials += 1
                stepped()
            for trial in asked:
                annealer.tell(trial)
            held += [(annealer.held_energy() or 0) / first] * bool(asked)
        winner = self._space.config(annealer.recommend() or start)
        # A short replay is rough, and the winner's was lucky, so it is replayed in full.
        gain, theirs = (
            round((self.throughput(config) or 0) / self.start, _DIGITS)
            for config in (winner, self.program.optima[name])
        )
        return Found(
            strategy=name,
            winner=winner,
            gain=gain,
            latency_gain=gain,  # Little's law, for clients that each wait for their reply.
            trials=trials,
            rounds=len(held),
            held=held,
            paper_winner=self.program.optima[name],
            paper_winner_gain=theirs,
        )

    def tuned(self, searches: list[Found], seed: int) -> Tuned:
        random = np.random.default_rng([seed, 1])
        draws = (self.table.config(self.table.sample(random)) for _ in range(RANDOM_STARTS))
        usual = median(self.throughput(config) or 0 for config in draws)
        trials = [
            Trial(number, self._space.config(point), Evaluation(score), score, "", 0, 0)
            for number, (point, score) in enumerate(sorted(self._scores.items()))
        ]
        weights = parameter_weights(self._space, trials).parameters
        return Tuned(
            program=self.program.name,
            basis="predicted",
            start=self.program.expert,
            searches=searches,
            random_gain=max(each.gain for each in searches) * self.start / usual if usual else None,
            weights={each.name: each.nca for each in weights},
            paper_heaviest=self.program.heaviest,
        )
