"""Choosing the points that are worth replaying within a time, and guessing between them."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.stats import qmc
from sklearn.ensemble import ExtraTreesRegressor

from enclavelab.profiles.workers import Workers
from enclavelab.tuning.search.space import Point, Space

_MOST_POINTS = 768
_FEWEST_POINTS = 8
_AT_ONCE = 4
# The rest of the points, or of the time, goes to the neighbourhood of the best.
_SPREAD_SHARE = 2 / 3
_BEST = 16
_TREES = 48
Array = NDArray[np.float64]
Places = NDArray[np.float32]


class ReplayedPoints(BaseModel):
    axes: list[int]
    """The dimensions that the model knows."""
    points: list[Point]
    values: list[float | None]
    """The predicted metric at each. None where the job would fail."""
    complete: bool
    """The points are all that there are along `axes`."""


def explore(
    predict: Callable[[Point], float | None],
    space: Space,
    start: Point,
    axes: Sequence[int],
    *,
    maximize: bool,
    seconds: float,
    workers: Workers,
    tell: Callable[[float], None],
) -> ReplayedPoints:
    """The start, then points spread evenly along `axes`, then points near the best of them."""
    sizes = [len(space.dimensions[axis].values) for axis in axes]
    random, began = np.random.default_rng(0), time.monotonic()
    found: dict[Point, float | None] = {}
    few = math.prod(sizes) <= _MOST_POINTS

    def placed(indices: Sequence[int]) -> Point:
        moved = dict(zip(axes, map(int, indices), strict=True))
        return tuple(moved.get(axis, index) for axis, index in enumerate(start))

    def spread() -> Iterator[Point]:
        yield start
        for row in qmc.Halton(len(axes), rng=random).random(_MOST_POINTS):
            yield placed((row * sizes).astype(int).tolist())
        if few:
            yield from map(placed, itertools.product(*map(range, sizes)))

    def near_the_best() -> Iterator[Point]:
        for _ in range(_MOST_POINTS):
            scored = sorted((v, point) for point, v in found.items() if v is not None)
            if best := scored[-_BEST:] if maximize else scored[:_BEST]:
                parent = np.take(best[random.integers(len(best))][1], axes)
                redrawn = random.random(len(axes)) < 2 / (len(axes) + 1)
                yield placed(np.where(redrawn, random.integers(sizes), parent).tolist())

    def done() -> float:
        return max(len(found) / _MOST_POINTS, (time.monotonic() - began) / seconds)

    for source, until in ((spread(), 1 if few else _SPREAD_SHARE), (near_the_best(), 1)):
        fresh = (point for point in source if point not in found)
        while done() < until or len(found) < _FEWEST_POINTS:
            if not (batch := list(dict.fromkeys(itertools.islice(fresh, _AT_ONCE)))):
                break
            tell(min(done(), 1))
            found.update(zip(batch, workers.map(predict, batch, lambda _: None), strict=True))
    return ReplayedPoints(
        axes=list(axes),
        points=list(found),
        values=list(found.values()),
        complete=len(found) == math.prod(sizes),
    )


class Interpolation:
    """Randomised trees, since they follow the cliffs that too few cores or responders make."""

    def __init__(self, space: Space, design: ReplayedPoints) -> None:
        self._space, self._columns = space, np.isin(space.column_axes, design.axes)
        places, values = self._places(np.array(design.points)), np.array(design.values, dtype=float)
        fails = np.isnan(values)
        # Where there are gaps to bridge, larger leaves also smooth out the simulation's chance.
        self._logs = _forest(places[~fails], np.log(values[~fails]), 1 if design.complete else 2)
        self._fails = _forest(places, fails.astype(float), 1) if fails.any() else None

    def __call__(self, points: NDArray[np.int64]) -> Array:
        places = self._places(points)
        values = np.exp(self._logs(places))
        return np.where(self._fails(places) > 0.5, np.nan, values) if self._fails else values

    def _places(self, points: NDArray[np.int64]) -> Places:
        return np.ascontiguousarray(self._space.encode(points)[:, self._columns], dtype=np.float32)


def _forest(places: Places, values: Array, leaf: int) -> Callable[[Places], Array]:
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf, random_state=0)
    trees = [each.tree_ for each in forest.fit(places, values).estimators_]
    # The forest's own `predict` spends milliseconds on checks, however few the points.
    return lambda at: np.asarray(sum(tree.value[tree.apply(at), 0, 0] for tree in trees) / _TREES)
