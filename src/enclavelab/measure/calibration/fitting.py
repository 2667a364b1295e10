"""Non-negative least squares with ranges from resampling, and the search for the EPC's size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

from enclavelab.core.errors import BadInput
from enclavelab.core.units import MIB
from enclavelab.measure.statistics import FEWEST_FOR_INTERVAL
from enclavelab.platforms import Constant, Platform, specs
from enclavelab.results.calibration import Fitted

Array = NDArray[np.float64]

DEFAULT_RUNS = 5

_ROUGH_SHARE = 0.1
_RESAMPLES = 1000
_PERCENTILES = (2.5, 97.5)
# No time is trusted to better than this share of it, however well its rounds agree.
_LEAST_NOISE = 0.005
# A column of length 1 that is nearer than this to the span of the others tells nothing new.
_RANK_TOLERANCE = 1e-4

SMALLEST_BYTES = 16 * MIB

# Several times a miss in every cache, and a small part of an EPC fault.
_FAULTING_NS = 1500
_GROWTH = 4
_PRECISION = 0.02


class FitRow(NamedTuple):
    """One microbenchmark: `rounds` are noisy readings of `rest + slopes @ constants`."""

    rest: float
    slopes: Sequence[float]
    rounds: Sequence[float]

    @property
    def noise(self) -> float:
        scatter = stats.median_abs_deviation(self.rounds, scale="normal")
        return float(np.hypot(scatter, _LEAST_NOISE * max(abs(np.median(self.rounds)), 1)))


class FitEstimate(NamedTuple):
    value: float
    low: float
    high: float


def check_runs(runs: int) -> None:
    if runs < FEWEST_FOR_INTERVAL:
        raise BadInput(f"--runs {runs} gives no range.", f"Give {FEWEST_FOR_INTERVAL} or more.")


def fitted_constant(name: str, estimate: FitEstimate, base: Platform, source: str) -> Fitted:
    spec = specs()[name]
    value, low, high = (
        min(max(round(x) if spec.unit == "B" else float(f"{x:.4g}"), spec.min), spec.max)
        for x in estimate
    )
    return Fitted(
        constant=Constant(
            value=value,
            unit=spec.unit,
            range=(low, high),
            origin="fitted",
            source=source,
            fitted_to=(),
        ),
        base_value=base.constants[name].value,
        rough=max(value - low, high - value) > _ROUGH_SHARE * value,
    )


def fit(
    rows: Sequence[FitRow], defaults: Sequence[float], seed: int = 0
) -> list[FitEstimate | None]:
    """The constants. One that the rows cannot tell from those before it is None.

    Such a constant is taken to have its default.
    """
    noise = np.array([row.noise for row in rows])
    slopes = np.array([row.slopes for row in rows], dtype=float) / noise[:, None]
    free = _independent(slopes) if rows else []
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
        column: FitEstimate(float(value), float(min(low, value)), float(max(high, value)))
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


def find_cliff(page_ns: Callable[[int], float], most_bytes: int) -> tuple[int, int | None]:
    """The largest sweep that was seen not to fault, and the smallest that did, if there is one."""

    def faults(size: int) -> bool:
        # Noise only adds time, so one quick sweep settles it, and a slow one is tried again.
        return all(page_ns(size) > _FAULTING_NS for _ in range(2))

    fits, size = 0, min(2 * SMALLEST_BYTES, most_bytes)
    while not faults(size):
        if size == most_bytes:
            return size, None
        fits, size = size, min(size * _GROWTH, most_bytes)
    while size - fits > max(MIB, _PRECISION * size):
        middle = (fits + size) // 2
        fits, size = (fits, middle) if faults(middle) else (middle, size)
    return fits, size
