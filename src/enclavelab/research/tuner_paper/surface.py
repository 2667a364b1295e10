"""A program's throughput at every point of the paper's space, interpolated between replays.

The searches take too many trials to replay each. Trees interpolate, because the throughput has
plateaus and cliffs, and a smooth curve would overshoot beside a cliff and draw the searches there.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from enclavelab.tuning.search.space import Point, Space

Replays = Callable[[Sequence[Point]], Sequence[float | None]]
"""The throughput at each point, or None where the program would hang."""

_TREES = 30
_CANDIDATES_PER_REPLAY = (4, 16, 64)
"""In each of the later rounds, which replay the candidates that look best."""


class Surface:
    """Half of its replays are anywhere, and half where the earlier ones did best."""

    def __init__(
        self, space: Space, replays: Replays, count: int, random: np.random.Generator
    ) -> None:
        self._axes = [each.values for each in space.dimensions]
        self._sthreads = [each.name for each in space.dimensions].index("sthreads")
        self._most_that_hang = -math.inf
        self._logs: dict[Point, float] = {}
        self._known: dict[Point, float | None] = {}

        self._learn([space.sample(random) for _ in range(count // 2)], replays)
        batch, best = count // 2 // len(_CANDIDATES_PER_REPLAY), []
        for candidates in _CANDIDATES_PER_REPLAY:
            drawn = [space.sample(random) for _ in range(batch * candidates)]
            best = sorted(drawn, key=lambda point: -(self.at(point) or 0))[:batch]
            self._learn(best, replays)
        misses = [self._logs[p] - math.log(rate) for p in best if (rate := self.at(p))]
        self.scatter = float(np.std(misses))
        """Of the logarithms of the last round's replays about the surface."""

    def at(self, point: Point) -> float | None:
        """None if the program would hang, which only too few syscall threads make it do."""
        if point not in self._known:
            place = self._place(point)
            hangs = place[self._sthreads] <= self._most_that_hang
            self._known[point] = None if hangs else math.exp(self._predict(place))
        return self._known[point]

    def _predict(self, place: list[float]) -> float:
        """As the forest would. For one point, its own checks take far longer than this."""
        total = 0.0
        for nodes in self._trees:
            left, right, axis, threshold, value = nodes[0]
            while left >= 0:
                node = left if place[axis] <= threshold else right
                left, right, axis, threshold, value = nodes[node]
            total += value
        return total / _TREES

    def _place(self, point: Point) -> list[float]:
        return [float(axis[index]) for axis, index in zip(self._axes, point, strict=True)]

    def _learn(self, points: Sequence[Point], replays: Replays) -> None:
        for point, rate in zip(points, replays(points), strict=True):
            if rate:
                self._logs[point] = math.log(rate)
            else:
                self._most_that_hang = max(self._most_that_hang, self._place(point)[self._sthreads])
        forest = ExtraTreesRegressor(_TREES, min_samples_leaf=2, random_state=0)
        forest.fit([self._place(point) for point in self._logs], list(self._logs.values()))
        self._known.clear()
        self._trees = []
        for tree in (each.tree_ for each in forest.estimators_):
            columns = tree.children_left, tree.children_right, tree.feature, tree.threshold
            lists = (column.tolist() for column in (*columns, tree.value.ravel()))
            self._trees.append(list(zip(*lists, strict=True)))
