"""Non-negative least squares, with ranges from resampling the rounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

Array = NDArray[np.float64]

_RESAMPLES = 1000
_PERCENTILES = (2.5, 97.5)
# No time is trusted to better than this share of it, however well its rounds agree.
_LEAST_NOISE = 0.005
# A column of length 1 that is nearer than this to the span of the others tells nothing new.
_RANK_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Row:
    """One microbenchmark: `rounds` are noisy readings of `rest + slopes @ constants`."""

    rest: float
    slopes: Sequence[float]
    rounds: Sequence[float]

    @property
    def noise(self) -> float:
        scatter = stats.median_abs_deviation(self.rounds, scale="normal")
        return float(np.hypot(scatter, _LEAST_NOISE * max(abs(np.median(self.rounds)), 1)))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def fit(rows: Sequence[Row], defaults: Sequence[float], seed: int = 0) -> list[Estimate | None]:
    """The constants. One that the rows cannot tell from those before it is None.

    Such a constant is taken to have its default.
    """
    noise = np.array([row.noise for row in rows])
    slopes = np.array([row.slopes for row in rows], dtype=float) / noise[:, None]
    free = _independent(slopes)
    if not free:
        return [None] * len(defaults)
    fixed = np.array(defaults, dtype=float)
    fixed[free] = 0
    rest = np.array([row.rest for row in rows]) / noise + slopes @ fixed
    lengths = np.linalg.norm(slopes[:, free], axis=0)
    matrix = slopes[:, free] / lengths

    def solve(times: Array) -> Array:
        return np.array(optimize.nnls(matrix, times / noise - rest)[0] / lengths)

    values = solve(np.array([np.median(row.rounds) for row in rows]))
    generator = np.random.default_rng(seed)
    medians = [
        np.median(generator.choice(row.rounds, (_RESAMPLES, len(row.rounds))), axis=1)
        for row in rows
    ]
    lows, highs = np.percentile([solve(times) for times in np.transpose(medians)], _PERCENTILES, 0)
    estimates = {
        column: Estimate(float(value), float(min(low, value)), float(max(high, value)))
        for column, value, low, high in zip(free, values, lows, highs, strict=True)
    }
    return [estimates.get(column) for column in range(len(defaults))]


def _independent(slopes: Array) -> list[int]:
    lengths = np.linalg.norm(slopes, axis=0)
    chosen: list[int] = []
    for column in map(int, np.flatnonzero(lengths)):
        tried = [*chosen, column]
        if np.linalg.matrix_rank(slopes[:, tried] / lengths[tried], _RANK_TOLERANCE) == len(tried):
            chosen = tried
    return chosen
