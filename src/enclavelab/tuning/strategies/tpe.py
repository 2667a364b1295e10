"""Optuna's tree-structured Parzen estimator, which suits hundreds of trials on any number of nodes.
Like every strategy but `bayes`, it recommends the configuration with the best score seen.

It is the multivariate `TPESampler`. Trials in flight count as poor ones, so that nodes spread out.
If three draws break a constraint, an allowed neighbour of the last is run.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
import optuna
from optuna import distributions
from optuna.trial import TrialState, create_trial

from enclavelab.tuning.search.space import Dimension, Point
from enclavelab.tuning.strategies.annealing import move
from enclavelab.tuning.strategies.interface import Asked, Strategy, StrategySetup, Told, whole

_TRIES = 3


class Parzen(Strategy):
    OPTIONS: ClassVar[Mapping[str, str]] = {
        "initial": "The trials that are drawn at random before the estimator is used (10).",
        "candidates": "The points that it draws and compares for each trial (24).",
    }

    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        self._initial = whole(setup.options, "initial", 10)
        self._candidates = whole(setup.options, "candidates", 24)
        self._distributions = {each.name: _distribution(each) for each in self.space.dimensions}
        with quiet_optuna():
            self._study = optuna.create_study(direction="maximize")
        self._running: dict[int, int] = {}
        """The study's number for each trial in flight."""

    def ask(self, number: int) -> Point | None:
        # With a generator for each trial, a resume need not draw the earlier ones again.
        random = np.random.default_rng([self.setup.seed, number])
        self._study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=self._initial,
            n_ei_candidates=self._candidates,
            seed=int(random.integers(2**32)),
            multivariate=True,
            constant_liar=True,
        )
        for _ in range(_TRIES):
            if self.space.allows(point := self._draw()):
                break
        else:
            point = move(self.space, point, random) or self.space.sample(random)
        self._open(number, point)
        return point

    def tell(self, trial: Told) -> None:
        if trial.number not in self._running:
            self._open(trial.number, trial.point)
        ours = self._running.pop(trial.number)
        if trial.score is None:
            # The sampler ignores a failed trial, but counts a pruned one among the worst.
            self._study.tell(ours, state=TrialState.PRUNED)
        else:
            self._study.tell(ours, trial.score)
        super().tell(trial)

    def _recall(self, trial: Asked) -> None:
        self._open(trial.number, trial.point)

    def _draw(self) -> Point:
        """The sampler's choice, which leaves no mark on its later ones."""
        draft = self._study.ask(self._distributions)
        self._study.tell(draft, state=TrialState.FAIL)
        return tuple(_index(each, draft.params[each.name]) for each in self.space.dimensions)

    def _open(self, number: int, point: Point) -> None:
        params = {
            each.name: float(each.coordinates[index, 0]) if each.log else index
            for each, index in zip(self.space.dimensions, point, strict=True)
        }
        self._running[number] = len(self._study.get_trials(deepcopy=False))
        self._study.add_trial(
            create_trial(state=TrialState.RUNNING, params=params, distributions=self._distributions)
        )


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distribution(dimension: Dimension) -> distributions.BaseDistribution:
    """Over the positions of its values, or their coordinates if it has a log scale."""
    if dimension.log:
        return distributions.FloatDistribution(0, 1)
    if dimension.ordered:
        return distributions.IntDistribution(0, len(dimension.values) - 1)
    return distributions.CategoricalDistribution(range(len(dimension.values)))


def _index(dimension: Dimension, drawn: float) -> int:
    if dimension.log:
        return int(np.abs(dimension.coordinates[:, 0] - drawn).argmin())
    return int(drawn)


STRATEGY = Parzen
