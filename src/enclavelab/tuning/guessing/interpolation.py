"""A quick guess at what the replay would give, between the points that it has run."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor

from enclavelab.tuning.guessing.design import Design
from enclavelab.tuning.space import Space

Array = NDArray[np.float64]
_TREES = 48


class Interpolation:
    """Randomised trees, since they follow the cliffs that too few cores or responders make."""

    def __init__(self, space: Space, design: Design) -> None:
        self._space, self._columns = space, np.isin(space.column_axes, design.axes)
        places, values = self._places(np.array(design.points)), np.array(design.values, dtype=float)
        fails = np.isnan(values)
        # Where there are gaps to bridge, larger leaves also smooth out the simulation's chance.
        self._logs = _Forest(places[~fails], np.log(values[~fails]), 1 if design.complete else 2)
        self._fails = _Forest(places, fails.astype(float), 1) if fails.any() else None

    def __call__(self, points: NDArray[np.int64]) -> Array:
        places = self._places(points)
        values = np.exp(self._logs(places))
        return np.where(self._fails(places) > 0.5, np.nan, values) if self._fails else values

    def _places(self, points: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.ascontiguousarray(self._space.encode(points)[:, self._columns], dtype=np.float32)


class _Forest:
    def __init__(self, places: NDArray[np.float32], values: Array, leaf: int) -> None:
        forest = ExtraTreesRegressor(_TREES, min_samples_leaf=leaf, random_state=0)
        self._trees = [each.tree_ for each in forest.fit(places, values).estimators_]

    def __call__(self, places: NDArray[np.float32]) -> Array:
        # The forest's own `predict` spends milliseconds on checks, however few the points.
        return np.asarray(
            sum(tree.value[tree.apply(places), 0, 0] for tree in self._trees) / _TREES
        )
