"""The configurations that a search may try."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from enclavelab.jobs.fields import Value

Config = dict[str, Value]
Point = tuple[int, ...]
"""A configuration as the position of each of its values in its dimension."""
Constraint = Callable[[Mapping[str, Value]], bool]


@dataclass(frozen=True)
class Dimension:
    name: str
    values: Sequence[Value]
    """Rising, if they are ordered."""
    ordered: bool
    """Whether neighbouring values are expected to behave alike."""
    log: bool = False

    @cached_property
    def coordinates(self) -> NDArray[np.float64]:
        """A row for each value: one column from 0 to 1, or for a category one for each choice."""
        count = len(self.values)
        if not self.ordered:
            return np.eye(count) if count > 2 else np.arange(count, dtype=float)[:, None]
        places = np.asarray(self.values, dtype=float)
        places = np.log(places) if self.log else places
        return np.asarray((places - places[0]) / (places[-1] - places[0] or 1))[:, None]


@dataclass(frozen=True)
class Space:
    dimensions: tuple[Dimension, ...]
    constraints: tuple[Constraint, ...] = ()

    @property
    def size(self) -> int:
        """Before the constraints."""
        return math.prod(len(dimension.values) for dimension in self.dimensions)

    def config(self, point: Point) -> Config:
        return {d.name: d.values[i] for d, i in zip(self.dimensions, point, strict=True)}

    def point(self, config: Mapping[str, Value]) -> Point:
        return tuple(d.values.index(config[d.name]) for d in self.dimensions)

    def allows(self, point: Point) -> bool:
        if not self.constraints:
            return True
        config = self.config(point)
        return all(constraint(config) for constraint in self.constraints)

    def sample(self, random: np.random.Generator) -> Point:
        """One of the allowed points."""
        while True:
            point = tuple(int(random.integers(len(d.values))) for d in self.dimensions)
            if self.allows(point):
                return point

    def neighbours(self, point: Point) -> Iterator[Point]:
        """The allowed points that differ from `point` in one parameter."""
        for axis, dimension in enumerate(self.dimensions):
            for index in range(len(dimension.values)):
                other = (*point[:axis], index, *point[axis + 1 :])
                if other != point and self.allows(other):
                    yield other

    def encode(self, points: Sequence[Point] | NDArray[np.int64]) -> NDArray[np.float64]:
        """A row of coordinates for each point."""
        indices = np.asarray(points, dtype=np.int64).reshape(-1, len(self.dimensions))
        return np.hstack([d.coordinates[indices[:, a]] for a, d in enumerate(self.dimensions)])

    @cached_property
    def column_axes(self) -> NDArray[np.int64]:
        """The dimension that each column of `encode` belongs to."""
        widths = [dimension.coordinates.shape[1] for dimension in self.dimensions]
        return np.repeat(np.arange(len(widths)), widths)
