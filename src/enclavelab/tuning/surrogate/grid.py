"""Many points of a space at a time, as rows of indices."""

from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from enclavelab.tuning.search.space import Point, Space
from enclavelab.tuning.surrogate.process import Floats

Rows = NDArray[np.int64]
Usable = Callable[[Point], bool]
LINE = 16
"""The most values of one parameter that a climb looks at in a step."""


class Grid:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.sizes = np.array([len(dimension.values) for dimension in space.dimensions])
        self.ordered = tuple(dimension.ordered for dimension in space.dimensions)
        self.axes = [
            d.coordinates[:, 0] if d.ordered else np.arange(len(d.values), dtype=float)
            for d in space.dimensions
        ]

    def places(self, rows: Rows) -> Floats:
        return np.column_stack([axis[i] for axis, i in zip(self.axes, rows.T, strict=True)])

    def scatter(self, count: int, random: np.random.Generator) -> Rows:
        """Points from all over, whether allowed or not: every point, if there are few."""
        if self.space.size <= count:
            return np.indices(tuple(self.sizes)).reshape(len(self.sizes), -1).T
        return random.integers(self.sizes, size=(count, len(self.sizes)))

    def spread(self, count: int, random: np.random.Generator) -> Rows:
        """A Latin hypercube: each parameter's values are covered evenly."""
        strata = np.column_stack([random.permutation(count) for _ in self.sizes])
        return np.asarray((strata + random.random(strata.shape)) / count * self.sizes, np.int64)

    def around(self, centres: Rows, count: int, random: np.random.Generator) -> Rows:
        """Points that differ from a centre in a few parameters, mostly by a little."""
        rows = centres[random.integers(len(centres), size=count)]
        reach = np.maximum(self.sizes * random.choice([0.03, 0.1, 0.3], size=(count, 1)), 1)
        stepped = rows + np.rint(random.normal(size=rows.shape) * reach).astype(np.int64)
        anywhere = random.integers(self.sizes, size=rows.shape)
        moved = np.where(self.ordered, np.clip(stepped, 0, self.sizes - 1), anywhere)
        return np.where(random.random(rows.shape) < min(0.6, 4 / len(self.sizes)), moved, rows)

    def lines(self, centres: Rows, random: np.random.Generator) -> Rows:
        """Points that differ from a centre in one parameter."""
        found = []
        for axis, size in enumerate(self.sizes):
            values = np.arange(size) if size <= LINE else random.integers(size, size=LINE)
            rows = np.repeat(centres, len(values), axis=0)
            rows[:, axis] = np.tile(values, len(centres))
            found.append(rows)
        return np.vstack(found)

    def best(self, rows: Rows, worth: Floats, count: int, usable: Usable) -> list[Point]:
        """The usable points of most worth, best first. Constraints are slow, so few are checked."""
        ranked = dict.fromkeys(map(tuple, rows[np.argsort(-worth, kind="stable")].tolist()))
        return list(islice(filter(usable, ranked), count))

    def climb(
        self,
        rows: Rows,
        worth: Callable[[Rows], Floats],
        usable: Usable,
        random: np.random.Generator,
        count: int = 1,
    ) -> list[Point]:
        """The `count` usable points of most worth among `rows` and uphill of them, best first."""
        values = worth(rows)
        for width in (4, 2, 1):
            leaders = np.array(self.best(rows, values, width, usable))
            if not len(leaders):
                return []
            more = np.vstack([self.lines(leaders, random), self.around(leaders, 40, random)])
            rows, values = np.vstack([rows, more]), np.r_[values, worth(more)]
        return self.best(rows, values, count, usable)
