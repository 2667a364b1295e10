"""Bayesian optimisation, the default, which suits tens to a few hundred trials on any number of
nodes. It fits a Gaussian process to the scores so far, and recommends the tried configuration that
this model rates highest, which is often not the luckiest trial. It can miss a narrow peak far from
a broad one that is nearly as high, and an optimum on the very edge of a cliff.

It spends a budget in this order:

- The first fifth of the trials, from 6 to 20, are a Latin hypercube over the space. There are at
  most 3n + 2 of them for n parameters. With a prior there are at most 8, and it chooses every other
  one.
- The middle trials are the likeliest to beat the best by a small, a medium and a large margin in
  turn. The large margin leads away from a peak that is already known.
- The last 40% are those that best tell the contenders apart. Some are repeats.
- Every fifth trial, and the last, is the model's own favourite, so that it can be recommended.

With more than 100 trials, or a budget in time only, it goes through these in the first 100, and
then explores and refines in turn. A configuration that has only ever failed is not tried again
while others are left. The constants were chosen on the invented landscapes of
benchmarks/landscapes.py, with other seeds than those that benchmarks/search.py reports.
"""

from collections import Counter
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from enclavelab.tuning.search.space import Point
from enclavelab.tuning.strategies.interface import Asked, Strategy, StrategySetup, Told, whole
from enclavelab.tuning.surrogate.choosing import Chooser
from enclavelab.tuning.surrogate.grid import Grid
from enclavelab.tuning.surrogate.model import Features, ScoreModel
from enclavelab.tuning.surrogate.process import Kernel

_HORIZON = 100
"""A longer search, or one of unknown length, still aims to have a good answer by this trial."""
_GUIDED_OPENING = 8
_MARGINS = (0.15, 0.5, 1.2)
"""On the model's scale, where the best score is 2.5 above a typical one."""
_REFINING = 0.4
_CLOSING = 0.03
"""The shares of the horizon, before the end, that go to refining and to the favourite alone."""
_FAVOURITE_EVERY = 5
_FEWEST_SCORES = 3
_REFIT_GROWTH = 1.12
_DRAWS = 50


class Bayes(Strategy):
    """Its state follows from the trials alone, so a resume need not ask for them again."""

    OPTIONS: ClassVar[Mapping[str, str]] = {
        "initial": "The trials that are spread over the space before the model is used "
        "(by the budget and the number of parameters, at most 20 for six of them).",
    }
    uses_prior = True

    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        # Threads slow matrices this small, and would disturb a trial on the same machine.
        self._threads = ThreadpoolController()
        self._grid = Grid(self.space)
        self._features = Features(self._grid, setup.prior, self.random)
        self._horizon = min(setup.budget or _HORIZON, _HORIZON)
        usual = min(3 * len(self.space.dimensions) + 2, max(self._horizon // 5, 6))
        usual = min(usual, _GUIDED_OPENING) if self._features.guided else usual
        self._initial = whole(setup.options, "initial", usual)
        self._design = self._grid.spread(min(self._initial, self.space.size), self.random)
        self._told: list[Told] = []
        self._flying: dict[int, Point] = {}
        self._scored: Counter[Point] = Counter()
        self._failed: Counter[Point] = Counter()
        self._kernels: dict[str, Kernel] = {}
        self._refit_at = float(self._initial)
        self._model: ScoreModel | None = None

    def ask(self, number: int) -> Point | None:
        random = np.random.default_rng([self.setup.seed, number])
        point = None
        with self._threads.limit(limits=1, user_api="blas"):
            if number < self._initial:
                point = self._opening(number, random)
            elif self._scored.total() >= _FEWEST_SCORES:
                point = self._modelled(number, random)
        self._flying[number] = point = point or self._any(random)
        return point

    def tell(self, trial: Told) -> None:
        if trial.score is not None and not np.isfinite(trial.score):
            trial = Told(trial.number, trial.point, None)
        self._flying.pop(trial.number, None)
        self._told.append(trial)
        super().tell(trial)
        (self._failed if trial.score is None else self._scored)[trial.point] += 1
        self._model = None
        if len(self._told) >= self._refit_at and self._scored.total() >= _FEWEST_SCORES:
            with self._threads.limit(limits=1, user_api="blas"):
                self._kernels = self._current().refitted()
            self._model, self._refit_at = None, len(self._told) * _REFIT_GROWTH

    def recommend(self) -> Point | None:
        if not self._kernels:
            return super().recommend()
        with self._threads.limit(limits=1, user_api="blas"):
            model = self._current()
            best = self._grid.best(model.rows, model.merits, 1, self._works)
            return best[0] if best else tuple(model.rows[model.merits.argmax()].tolist())

    def _recall(self, trial: Asked) -> None:
        self._flying[trial.number] = trial.point

    def _current(self) -> ScoreModel:
        self._model = self._model or ScoreModel(self._features, self._told, self._kernels)
        return self._model

    def _works(self, point: Point) -> bool:
        """It is allowed, and has not failed as often as it scored."""
        return self._failed[point] < max(self._scored[point], 1) and self.space.allows(point)

    def _new(self, point: Point) -> bool:
        tried = point in self._scored or point in self._flying.values()
        return not tried and self._works(point)

    def _any(self, random: np.random.Generator) -> Point:
        """A new point if one turns up, or else the one that has failed and run the least."""
        drawn = []
        for _ in range(_DRAWS):
            if self._new(point := self.space.sample(random)):
                return point
            drawn.append(point)
        return min(drawn, key=lambda point: (self._failed[point], self._scored[point]))

    def _opening(self, number: int, random: np.random.Generator) -> Point | None:
        """Every other one is the prior's: its peak, then the best of ever smaller samples."""
        rows = self._design[number : number + 1]
        if self._features.guided and number % 2:
            rows = self._grid.scatter(max(2000 >> number, 20), random)
            if number == 1:
                rows = np.array(self._grid.climb(rows, self._features.guess, self._new, random))
        if not len(rows):
            return None
        return next(iter(self._grid.best(rows, self._features.guess(rows), 1, self._new)), None)

    def _modelled(self, number: int, random: np.random.Generator) -> Point | None:
        chooser = Chooser(self._current(), list(self._flying.values()), random)
        end = self._horizon if number < self._horizon else self.setup.budget or 0
        left = (end - number) / self._horizon if number < end else 1.0
        if number % _FAVOURITE_EVERY == 0 or left <= _CLOSING:
            summit = chooser.summit(self._works)
            if summit and (self._new(summit) or left <= _CLOSING):
                return summit
        refining = left <= _REFINING or (number >= self._horizon and number % 2)
        if refining and (point := chooser.refine(self._works)):
            return point
        return chooser.explore(_MARGINS[number % len(_MARGINS)], self._new)


STRATEGY = Bayes
