"""What the trials so far say about every point: its score, and whether it would fail.

One Gaussian process learns the scores and their noise. A second learns where trials fail or break a
limit. Beyond 500 trials, each keeps the best 125 and an even sample of the rest.

A prior is an input with a learned weight, so its unit does not matter and it need not know every
parameter. A wrong prior loses its weight, and an inverted one gets a negative weight.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from enclavelab.tuning.strategies.interface import Prior, Told
from enclavelab.tuning.surrogate.grid import Grid, Rows
from enclavelab.tuning.surrogate.process import (
    Floats,
    Kernel,
    Observations,
    Posterior,
    ProcessInputs,
    fit,
)

TOP = 2.5
"""Where the best score lands. A typical one lands at 0."""
_SURVEYED = 2000
_MOST_KEPT = 500
_MOST_FITTED = 200
"""The cost of a process is the cube of its trials."""
_TYPICAL = 16
"""The first scores stand for the space as a whole. Later ones crowd near the best."""
_OUTLYING = 2.5
"""In standard deviations."""


class Warp:
    """A rising function that draws in the low tail, so that a few disasters do not dominate."""

    def __init__(self, scores: Floats, typical: Floats) -> None:
        # Effects on a rate or a time multiply, and its noise grows with it. A root evens out both.
        self._root = bool(scores.min() >= 0 or scores.max() <= 0)
        scores = self._evened(scores)
        low, self._middle = np.quantile(self._evened(typical), [0.25, 0.5])
        self._unit = max(scores.max() - self._middle, (self._middle - low) / 4)
        self._unit = self._unit or np.ptp(scores) or 1.0

    def __call__(self, scores: Floats) -> Floats:
        z = (self._evened(scores) - self._middle) / self._unit
        return np.asarray(TOP * np.where(z < 0, -np.log1p(np.abs(z)), z))

    def _evened(self, scores: Floats) -> Floats:
        return np.sign(scores) * np.sqrt(np.abs(scores)) if self._root else scores


class Features:
    def __init__(self, grid: Grid, prior: Prior | None, random: np.random.Generator) -> None:
        self.grid = grid
        self._guide: tuple[Prior, Warp] | None = None
        if prior is not None:
            guesses = prior(grid.scatter(_SURVEYED, random))
            guesses = guesses[np.isfinite(guesses)]
            if len(guesses):
                self._guide = prior, Warp(guesses, guesses)
        self.guided = self._guide is not None

    def guess(self, rows: Rows) -> Floats:
        """The prior on the scale of the targets. A failure that it expects is its lowest guess."""
        if self._guide is None:
            return np.zeros(len(rows))
        prior, warp = self._guide
        return np.clip(np.nan_to_num(warp(prior(rows)), nan=-TOP), -TOP, 2 * TOP)

    def __call__(self, rows: Rows) -> ProcessInputs:
        places, guess = self.grid.places(rows), self.guess(rows)
        if not self.guided:
            return ProcessInputs(places, self.grid.ordered, guess)
        # As one more parameter, the guess may bear on the score by any curve.
        level = np.round(guess / (2 * TOP), 2)
        return ProcessInputs(
            np.column_stack([places, level]), (*self.grid.ordered, True), guess / TOP
        )


def _thinned(data: Observations, most: int) -> tuple[Observations, Rows]:
    """The highest quarter of what may be kept, and the rest evenly from all ranks."""
    if len(data.targets) <= most:
        return data, np.arange(len(data.targets))
    order, head = np.argsort(-data.targets, kind="stable"), most // 4
    rest = np.linspace(head, len(order) - 1, most - head).astype(np.int64)
    kept = np.sort(np.r_[order[:head], order[rest]])
    return Observations(data.inputs.take(kept), data.targets[kept], data.slack[kept]), kept


class ScoreModel:
    """It needs one trial that scored."""

    def __init__(
        self, features: Features, told: Sequence[Told], kernels: dict[str, Kernel]
    ) -> None:
        self.features, self.kernels = features, kernels
        rows = np.array([trial.point for trial in told])
        failed = np.array([trial.score is None for trial in told])
        inputs = features(rows)
        scores = np.array([trial.score for trial in told if trial.score is not None])
        targets = Warp(scores, scores[:_TYPICAL])(scores)
        # Poor scores may be fitted loosely, or a cliff would shorten every length.
        slack = np.maximum(np.quantile(targets, 0.75) - targets, 0) ** 2
        scored = np.flatnonzero(~failed)
        self._scores, kept = _thinned(Observations(inputs.take(scored), targets, slack), _MOST_KEPT)
        self.rows: Rows = rows[scored[kept]]
        """The points of the trials that `posterior` rests on."""
        self._failing = float(failed.mean())
        self._failures = Observations(inputs, (failed - self._failing) * TOP, np.zeros(len(rows)))

    def refitted(self) -> dict[str, Kernel]:
        """A kernel for the scores and, if there are any, one for the failures."""
        data = {"scores": self._scores} | ({"failures": self._failures} if self._failing else {})
        return {
            name: fit(_thinned(each, _MOST_FITTED)[0], self.kernels.get(name))
            for name, each in data.items()
        }

    def _plain(self, name: str, data: Observations) -> Posterior:
        kernel = self.kernels.get(name) or Kernel.usual(data)
        return Posterior(kernel, data.inputs, data.targets, kernel.noises(data))

    @cached_property
    def posterior(self) -> Posterior:
        """A score far below what the others predict for it counts for little."""
        plain = self._plain("scores", self._scores)
        misses, variances = plain.left_out()
        excess = np.maximum(np.minimum(misses, 0) ** 2 - _OUTLYING**2 * variances, 0)
        if not excess.any():
            return plain
        return Posterior(plain.kernel, plain.inputs, plain.targets, plain.noises + excess)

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

    def footing(self, inputs: ProcessInputs, mean: Floats) -> Floats:
        """From 1 down to 0, as the poor scores that `mean` passes over say that it is too high."""
        return np.exp(np.clip(self._strict.mean(inputs) - mean + 0.2, -4, 0))

    @cached_property
    def _strict(self) -> Posterior:
        data, kernel = self._scores, self.posterior.kernel
        noises = np.full(len(data.targets), max(kernel.noise, 0.05))
        return Posterior(kernel, data.inputs, data.targets, noises)

    def success(self, inputs: ProcessInputs) -> Floats:
        """The chance of a score. Failures that follow no pattern are noise, and leave it flat."""
        if not self._failing:
            return np.ones(len(inputs))
        return np.clip(1 - self._failing - self._risk.mean(inputs) / TOP, 0.01, 1)

    @cached_property
    def _risk(self) -> Posterior:
        return self._plain("failures", _thinned(self._failures, _MOST_KEPT)[0])
