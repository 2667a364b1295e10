"""The configurations that a search may try, made from parameters or from lists of values."""

import itertools
import math
from bisect import insort
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from enclavelab.core.errors import BadInput, suggest
from enclavelab.jobs.fields import Value
from enclavelab.jobs.parameters import Parameter

Config = dict[str, Value]
Point = tuple[int, ...]
"""A configuration as the position of each of its values in its dimension."""
Constraint = Callable[[Mapping[str, Value]], bool]

_DRAWS = 100
"""Random points tried before sampling turns to points that are known to be allowed."""
_MOST_LISTED = 50_000
"""A space up to this size is checked point by point."""
_WALK_STEPS = 20
"""For each dimension."""
MOST_VALUES = 100_000
MOST_CHOICES = 1_000
"""A model has a column for each choice of a category."""
_STEPS_IN_A_REAL_RANGE = 100
_STEPS_IN_A_DOUBLING = 4


def identity(value: object) -> tuple[bool, object]:
    """A key under which True differs from 1, and 1 equals 1.0."""
    try:
        hash(value)
    except TypeError:
        value = (type(value), repr(value))
    return isinstance(value, bool), value


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def constraint_name(constraint: Constraint) -> str:
    """The same in every process, so never an address."""
    if any("__str__" in vars(kind) for kind in type(constraint).__mro__[:-1]):
        return str(constraint)
    return str(getattr(constraint, "__name__", type(constraint).__name__))


@dataclass(frozen=True)
class Dimension:
    name: str
    values: Sequence[Value]
    """Rising, if they are ordered."""
    ordered: bool
    """Whether neighbouring values are expected to behave alike."""
    log: bool = False
    """Only an ordered one may have a log scale."""

    def __post_init__(self) -> None:
        if not self.values:
            raise BadInput(f"Parameter '{self.name}' has no values.", "Give it at least one.")

    @cached_property
    def _positions(self) -> dict[tuple[bool, object], int]:
        return {identity(value): index for index, value in enumerate(self.values)}

    def __contains__(self, value: object) -> bool:
        return identity(value) in self._positions

    def index(self, value: Value) -> int:
        if (index := self._positions.get(identity(value))) is None:
            raise ValueError(f"{value!r} is not a value of {self.name}")
        return index

    def including(self, start: Value) -> "Dimension":
        """A start that lies between two of its values joins them."""
        if start in self:
            return self
        cause = f"The start has {self.name} = {start!r}, which is"
        low, high = self.values[0], self.values[-1]
        if not (self.ordered and is_number(low)):
            fix = suggest(repr(start), map(repr, self.values)).replace("''", "'")
            raise BadInput(f"{cause} not one of its choices.", fix)
        if not (is_number(start) and float(low) < float(start) < float(high)):
            raise BadInput(f"{cause} outside its bounds.", f"Use a number from {low} to {high}.")
        values = list(self.values)
        insort(values, start, key=float)
        return replace(self, values=tuple(values))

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
    known: Point | None = field(default=None, compare=False)
    """An allowed point, from which others are found where the constraints are tight."""

    def __post_init__(self) -> None:
        if not self.dimensions:
            raise BadInput(
                "The space is empty: there is no parameter to tune.",
                "Give a parameter a range or a list of choices.",
            )

    def including(self, start: Mapping[str, Value]) -> "Space":
        """This space with `start` as one of its allowed points, or BadInput."""
        names = [dimension.name for dimension in self.dimensions]
        for name in start:
            if name not in names:
                cause = f"The start has '{name}', which is not a parameter."
                raise BadInput(cause, suggest(str(name), names))
        if missing := [name for name in names if name not in start]:
            raise BadInput(f"The start has no value for {', '.join(missing)}.", "Give it one.")
        space = Space(tuple(d.including(start[d.name]) for d in self.dimensions), self.constraints)
        point = space.point(start)
        if broken := space._broken(point):
            space.sample(np.random.default_rng(0))  # That nothing meets them is the deeper cause.
            values = ", ".join(f"{name} = {value!r}" for name, value in start.items())
            raise BadInput(
                f"The start ({values}) breaks {_named(broken)}.",
                "Change the starting values or the constraint.",
            )
        return replace(space, known=point)

    @property
    def size(self) -> int:
        """Before the constraints."""
        return math.prod(len(dimension.values) for dimension in self.dimensions)

    def config(self, point: Point) -> Config:
        return {d.name: d.values[i] for d, i in zip(self.dimensions, point, strict=True)}

    def point(self, config: Mapping[str, Value]) -> Point:
        return tuple(d.index(config[d.name]) for d in self.dimensions)

    def allows(self, point: Point) -> bool:
        if not self.constraints:
            return True
        config = self.config(point)
        return all(constraint(config) for constraint in self.constraints)

    def sample(self, random: np.random.Generator) -> Point:
        """One of the allowed points: evenly, unless they are rare in a large space."""
        for _ in range(_DRAWS):
            if self.allows(point := self._any_point(random)):
                return point
        if self.listed is not None:
            return self.listed[random.integers(len(self.listed))]
        point = self._foothold
        for _ in range(_WALK_STEPS * len(self.dimensions)):
            if self.allows(other := self._moved(point, random)):
                point = other
        return point

    @cached_property
    def listed(self) -> list[Point] | None:
        """Every allowed point, if the space is small enough to list."""
        if self.size > _MOST_LISTED:
            return None
        points = list(itertools.product(*(range(len(d.values)) for d in self.dimensions)))
        if allowed := list(filter(self.allows, points)):
            return allowed
        raise self._unmet("No configuration meets", points)

    @cached_property
    def _foothold(self) -> Point:
        """An allowed point, sought by moves that break no more constraints than before."""
        if self.known is not None:
            return self.known
        random = np.random.default_rng(0)
        tried: list[Point] = []
        while len(tried) < _MOST_LISTED:
            point, fewest = self._any_point(random), len(self.constraints)
            for _ in range(_WALK_STEPS * len(self.dimensions) * len(self.constraints)):
                tried.append(other := self._moved(point, random))
                if (broken := len(self._broken(other))) == 0:
                    return other
                if broken <= fewest:
                    point, fewest = other, broken
        raise self._unmet(f"None of {len(tried):,} configurations tried meets", tried)

    def _any_point(self, random: np.random.Generator) -> Point:
        return tuple(int(random.integers(len(d.values))) for d in self.dimensions)

    def _moved(self, point: Point, random: np.random.Generator) -> Point:
        """Some parameters take a small step, or a new value, or one value, as equalities need."""
        moved = list(point)
        axes = random.permutation(len(point))[: random.geometric(0.5)]
        kind = random.choice(("step", "redraw", "share"))
        for axis in axes:
            dimension = self.dimensions[axis]
            count = len(dimension.values)
            step = random.integers(-2, 3) if kind == "step" else random.integers(count)
            moved[axis] = int(point[axis] + step) % count
            shared = self.dimensions[axes[0]].values[moved[axes[0]]]
            if kind == "share" and shared in dimension:
                moved[axis] = dimension.index(shared)
        return tuple(moved)

    def _broken(self, point: Point) -> list[Constraint]:
        config = self.config(point)
        return [constraint for constraint in self.constraints if not constraint(config)]

    def _unmet(self, cause: str, points: Sequence[Point]) -> BadInput:
        alone = [c for c in self.constraints if not any(c(self.config(p)) for p in points)]
        return BadInput(
            f"{cause} {_named(alone or self.constraints)}.",
            "Loosen the constraints, or widen the parameters' bounds.",
        )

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


def _named(constraints: Sequence[Constraint]) -> str:
    names = " and ".join(f"'{constraint_name(constraint)}'" for constraint in constraints)
    return f"the constraint{'s' * (len(constraints) > 1)} {names}"


def dimension(name: str, parameter: Parameter) -> Dimension:
    """Its default is always one of the values."""
    low, high, step = parameter.min, parameter.max, parameter.step
    if low is None or high is None:
        unlisted = [False, True] if parameter.varies else [parameter.value]
        return dimension_of(name, parameter.choices or unlisted)
    if not all(map(math.isfinite, (low, high, step or 1))):
        raise BadInput(f"Parameter '{name}' has an endless range.", "Give it finite numbers.")
    whole = all(isinstance(number, int) for number in (low, high, step or 1))
    values: Iterable[float]
    if step is None and parameter.log:
        values = _geometric(low, high, whole)
    elif whole:
        values = range(int(low), int(high) + 1, int(step or 1))
    else:
        values = _decimal_steps(low, high, step)
    grid = sorted({*_limited(name, values), parameter.value})
    return Dimension(name, tuple(grid), ordered=True, log=parameter.log)


def dimension_of(name: str, values: Iterable[Any]) -> Dimension:
    """Numbers are ordered, on a log scale if they grow by ratios. All else is a category."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise BadInput(
            f"Parameter '{name}' is {values!r}, not a collection of values.",
            f"Give a range or a list, such as [{values!r}].",
        )
    distinct = list({identity(v): v for v in map(plain, _limited(name, values))}.values())
    if all(is_number(value) and math.isfinite(value) for value in distinct):
        distinct.sort()
        return Dimension(name, tuple(distinct), ordered=True, log=_grows_by_ratios(distinct))
    if len(distinct) > MOST_CHOICES:
        raise BadInput(f"Parameter '{name}' has over {MOST_CHOICES:,} choices.", "List fewer.")
    if isinstance(values, set | frozenset):  # Its order differs from one process to the next.
        distinct.sort(key=repr)
    return Dimension(name, tuple(distinct), ordered=False)


def plain(value: Any) -> Any:
    """A numpy scalar as Python's own."""
    return value.item() if isinstance(value, np.generic) else value


def _limited(name: str, values: Iterable[Any]) -> list[Any]:
    listed = list(islice(values, MOST_VALUES + 1))
    if len(listed) > MOST_VALUES:
        raise BadInput(
            f"Parameter '{name}' has more than {MOST_VALUES:,} values.",
            "Give it a larger step, or a log scale.",
        )
    return listed


def _geometric(low: float, high: float, whole: bool) -> list[float]:
    steps = math.ceil(_STEPS_IN_A_DOUBLING * (math.log2(high) - math.log2(low)))
    inner = (low * 2 ** (step / _STEPS_IN_A_DOUBLING) for step in range(1, steps))
    rounded = (round(value) if whole else float(f"{value:.4g}") for value in inner)
    return [low, *(value for value in rounded if low < value < high), high]


def _decimal_steps(low: float, high: float, step: float | None) -> Iterable[float]:
    """In decimal, so that steps of 0.1 give 0.3 and reach the end."""
    first, span = Decimal(str(low)), Decimal(str(high)) - Decimal(str(low))
    width = Decimal(str(step)) if step else span / _STEPS_IN_A_REAL_RANGE
    return (float(first + k * width) for k in range(int(span / width) + 1 if span else 1))


def _grows_by_ratios(rising: list[float]) -> bool:
    """Whether a log scale spaces the values more evenly."""
    if len(rising) < 3 or rising[0] <= 0:
        return False

    def widest_gap(places: list[float]) -> float:
        return max(b - a for a, b in pairwise(places)) / (places[-1] - places[0] or 1)

    return widest_gap([math.log(value) for value in rising]) < widest_gap(rising)
