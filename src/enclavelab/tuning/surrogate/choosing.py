"""Three ways to choose the next point from a model."""

from collections.abc import Sequence

import numpy as np

from enclavelab.tuning.search.space import Point
from enclavelab.tuning.surrogate.grid import Rows, Usable
from enclavelab.tuning.surrogate.model import ScoreModel
from enclavelab.tuning.surrogate.process import Floats

_OUTCOMES, _CHANCES = np.polynomial.hermite_e.hermegauss(8)
_SMALL_MARGIN = 0.1
_NEGLIGIBLE = 1e-3


def _doubt(success: Floats) -> Floats:
    """What a score is marked down by where a trial may well fail."""
    return np.log(np.minimum(success / 0.6, 1))


class Chooser:
    def __init__(
        self, model: ScoreModel, flying: Sequence[Point], random: np.random.Generator
    ) -> None:
        self.model, self.random, self.grid = model, random, model.features.grid
        self.posterior = model.posterior
        if flying:
            self.posterior = self.posterior.expecting(model.features(np.array(flying)))
        self.best = model.merits.max()
        self.ranked = ranked = model.rows[np.argsort(-model.merits, kind="stable")]
        far = self.grid.scatter(200, random)
        near = [self.grid.around(ranked[:n], 100, random) for n in (5, len(ranked) // 2 + 1)]
        self.candidates = np.vstack([far, *near, ranked[:3]])

    def explore(self, margin: float, usable: Usable) -> Point | None:
        """The likeliest to beat the best by `margin` (Jones, 2001).

        Once a peak is known to within the margin this leaves it, however high it is.
        """
        return next(iter(self._contenders(margin, usable, 1)), None)

    def refine(self, usable: Usable) -> Point | None:
        """The trial that should raise the best posterior mean the most, if any would.

        This is the knowledge gradient (Frazier, Powell and Dayanik, 2009) among a few contenders.
        Under noise it measures a peak's flanks, which say more about its place than its top does.
        """
        leaders = np.vstack([self.ranked[:10], *self._contenders(_SMALL_MARGIN, usable, 40)])
        near = self.grid.around(np.vstack([leaders[:3], leaders[10:13]]), 120, self.random)
        points = dict.fromkeys(map(tuple, np.vstack([leaders, near, self._rivals()]).tolist()))
        if not (kept := list(filter(usable, points))):
            return None
        inputs = self.model.features(np.array(kept))
        mean, covariance = self.posterior.jointly(inputs)
        success = self.model.success(inputs) * self.model.footing(inputs, mean)
        mean += _doubt(success)
        spread = np.sqrt(np.maximum(np.diag(covariance), 0) + self.posterior.kernel.noise)
        shifts = covariance / spread[:, None]
        bests = np.array([(mean + outcome * shifts).max(axis=1) for outcome in _OUTCOMES])
        gains = _CHANCES @ (bests - mean.max()) / _CHANCES.sum() * success**3
        return kept[gains.argmax()] if gains.max() > _NEGLIGIBLE else None

    def summit(self, usable: Usable) -> Point | None:
        """The highest posterior mean, which must be tried before it can be recommended."""

        def worth(rows: Rows) -> Floats:
            inputs = self.model.features(rows)
            return self.posterior.mean(inputs) + _doubt(self.model.success(inputs))

        return next(iter(self.grid.climb(self.candidates, worth, usable, self.random)), None)

    def _rivals(self) -> Rows:
        """Points near any fair trial that could yet prove the best, on this peak or another."""
        fair = self.ranked[: len(self.ranked) * 3 // 4 + 1]
        rows = np.vstack([fair, self.grid.around(fair, 200, self.random)])
        mean, deviation = self.posterior.predict(self.model.features(rows))
        return rows[np.argsort(-mean - 3 * deviation)[:30]]

    def _contenders(self, margin: float, usable: Usable, count: int) -> list[Point]:
        def worth(rows: Rows) -> Floats:
            inputs = self.model.features(rows)
            mean, deviation = self.posterior.predict(inputs)
            z, success = (mean - self.best - margin) / deviation, self.model.success(inputs)
            return np.asarray(np.where(z < 0, z / success, z * success))

        return self.grid.climb(self.candidates, worth, usable, self.random, count)
