"""Random moves to a neighbour: a state that differs in at most two parameters (section 6.3)."""

import numpy as np

from enclavelab.tuning.space import Point, Space

_TRIES = 100


def move(space: Space, point: Point, random: np.random.Generator, most: int = 2) -> Point | None:
    """An allowed point with 1 to `most` values redrawn. None if no other point was found.

    Where the constraints leave no such neighbour, it is any other point.
    """
    axes = [axis for axis, each in enumerate(space.dimensions) if len(each.values) > 1]
    if not axes:
        return None
    for _ in range(_TRIES):
        other = list(point)
        count = 1 + int(random.integers(min(most, len(axes))))
        for choice in random.permutation(len(axes))[:count]:
            axis = axes[choice]
            size = len(space.dimensions[axis].values)
            other[axis] = (other[axis] + int(random.integers(1, size))) % size
        if space.allows(tuple(other)):
            return tuple(other)
    samples = (space.sample(random) for _ in range(_TRIES))
    return next((sample for sample in samples if sample != point), None)
