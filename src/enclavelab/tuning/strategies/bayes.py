"""Bayesian optimisation: try next what a model of the scores so far expects most from."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from enclavelab.tuning.space import Point
from enclavelab.tuning.strategies.interface import Setup, Strategy, Told
from enclavelab.tuning.surrogate.process import Data, Inputs, Kernel, Posterior, fit


class Bayes(Strategy):
    uses_prior = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.told: list[Told] = []
        self.pending: dict[int, Point] = {}
        self.kernel: Kernel | None = None

    def inputs(self, points: Sequence[Point]) -> Inputs:
        places = self.space.encode(points)
        return Inputs(places, (True,) * places.shape[1], np.zeros(len(places)))

    def posterior(self) -> Posterior:
        scores = np.array([np.nan if t.score is None else t.score for t in self.told])
        scores = np.nan_to_num(scores, nan=np.nanmin(scores))
        targets = (scores - scores.mean()) / (scores.std() or 1)
        data = Data(self.inputs([t.point for t in self.told]), targets, 0 * targets)
        kernel = fit(data, None)
        return Posterior(kernel, data.inputs, targets, kernel.noises(data))

    def ask(self, number: int) -> Point | None:
        taken = {*self.pending.values(), *(t.point for t in self.told if t.score is None)}
        points = [self.space.sample(self.random) for _ in range(300)]
        points = [point for point in points if point not in taken] or points
        point = points[0]
        if sum(t.score is not None for t in self.told) >= 8:
            posterior = self.posterior()
            mean, deviation = posterior.predict(self.inputs(points))
            z = (mean - posterior.fitted.max()) / deviation
            gain = deviation * (z * special.ndtr(z) + np.exp(-z * z / 2) / 2.5066)
            point = points[int(gain.argmax())]
        self.pending[number] = point
        return point

    def tell(self, trial: Told) -> None:
        self.pending.pop(trial.number, None)
        self.told.append(trial)

    def recommend(self) -> Point | None:
        scored = [i for i, t in enumerate(self.told) if t.score is not None]
        if not scored:
            return None
        return self.told[scored[int(self.posterior().fitted[scored].argmax())]].point


STRATEGY = Bayes
