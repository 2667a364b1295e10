"""What the trials so far say about every point: its score, and whether it would fail."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enclavelab.tuning.strategies.interface import Told
from enclavelab.tuning.surrogate.features import Features
from enclavelab.tuning.surrogate.grid import Rows
from enclavelab.tuning.surrogate.process import Data, Floats, Inputs, Kernel, Posterior, fit
from enclavelab.tuning.surrogate.warping import TOP, Warp

_MOST_KEPT = 500
_MOST_FITTED = 200
"""The cost of a process is the cube of its trials."""
_TYPICAL = 16
"""The first scores stand for the space as a whole. Later ones crowd near the best."""
_OUTLYING = 2.5
"""In standard deviations."""


@dataclass(frozen=True)
class Kernels:
    scores: Kernel | None = None
    failures: Kernel | None = None


def _thinned(data: Data, most: int) -> tuple[Data, Rows]:
    """The highest quarter of what may be kept, and the rest evenly from all ranks."""
    if len(data.targets) <= most:
        return data, np.arange(len(data.targets))
    order, head = np.argsort(-data.targets, kind="stable"), most // 4
    rest = np.linspace(head, len(order) - 1, most - head).astype(np.int64)
    kept = np.sort(np.r_[order[:head], order[rest]])
    return Data(data.inputs.take(kept), data.targets[kept], data.slack[kept]), kept


class Model:
    """It needs one trial that scored."""

    def __init__(self, features: Features, told: Sequence[Told], kernels: Kernels) -> None:
        self.features, self.kernels = features, kernels
        rows = np.array([trial.point for trial in told])
        failed = np.array([trial.score is None for trial in told])
        inputs = features(rows)
        scores = np.array([trial.score for trial in told if trial.score is not None])
        targets = Warp(scores, scores[:_TYPICAL])(scores)
        # Poor scores may be fitted loosely, or a cliff would shorten every length.
        slack = np.maximum(np.quantile(targets, 0.75) - targets, 0) ** 2
        scored = np.flatnonzero(~failed)
        self._scores, kept = _thinned(Data(inputs.take(scored), targets, slack), _MOST_KEPT)
        self.rows: Rows = rows[scored[kept]]
        """The points of the trials that `posterior` rests on."""
        self._failing = float(failed.mean())
        self._failures = Data(inputs, (failed - self._failing) * TOP, np.zeros(len(rows)))

    def refitted(self) -> Kernels:
        scores = fit(_thinned(self._scores, _MOST_FITTED)[0], self.kernels.scores)
        if not self._failing:
            return Kernels(scores)
        return Kernels(
            scores, fit(_thinned(self._failures, _MOST_FITTED)[0], self.kernels.failures)
        )

    @cached_property
    def posterior(self) -> Posterior:
        """A score far below what the others predict for it counts for little."""
        data = self._scores
        kernel = self.kernels.scores or Kernel.usual(data)
        plain = Posterior(kernel, data.inputs, data.targets, kernel.noises(data))
        misses, variances = plain.left_out()
        excess = np.maximum(np.minimum(misses, 0) ** 2 - _OUTLYING**2 * variances, 0)
        if not excess.any():
            return plain
        return Posterior(kernel, data.inputs, data.targets, plain.noises + excess)

    @cached_property
    def merits(self) -> Floats:
        """The posterior mean at `rows`, but never far above what the point itself scored."""
        posterior = self.posterior
        _, group = np.unique(self.rows, axis=0, return_inverse=True)
        group = group.ravel()
        highest = np.full(group.max() + 1, -np.inf)
        np.maximum.at(highest, group, posterior.targets)
        return np.asarray(
            np.minimum(posterior.fitted, highest[group] + 2 * posterior.kernel.noise**0.5)
        )

    def footing(self, inputs: Inputs, mean: Floats) -> Floats:
        """From 1 down to 0, as the poor scores that `mean` passes over say that it is too high."""
        return np.exp(np.clip(self._strict.mean(inputs) - mean + 0.2, -4, 0))

    @cached_property
    def _strict(self) -> Posterior:
        data, kernel = self._scores, self.posterior.kernel
        noises = np.full(len(data.targets), max(kernel.noise, 0.05))
        return Posterior(kernel, data.inputs, data.targets, noises)

    def success(self, inputs: Inputs) -> Floats:
        """The chance of a score. Failures that follow no pattern are noise, and leave it flat."""
        if not self._failing:
            return np.ones(len(inputs))
        return np.clip(1 - self._failing - self._risk.mean(inputs) / TOP, 0.01, 1)

    @cached_property
    def _risk(self) -> Posterior:
        data, _ = _thinned(self._failures, _MOST_KEPT)
        kernel = self.kernels.failures or Kernel.usual(data)
        return Posterior(kernel, data.inputs, data.targets, kernel.noises(data))
