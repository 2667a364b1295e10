"""Making the dimensions of a space from a job's parameters, or from lists of values."""

import math
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice, pairwise
from typing import Any

import numpy as np

from enclavelab.core.errors import BadInput
from enclavelab.jobs.parameters import Parameter
from enclavelab.tuning.space import Dimension, identity, is_number

MOST_VALUES = 100_000
MOST_CHOICES = 1_000
"""A model has a column for each choice of a category."""
_STEPS_IN_A_REAL_RANGE = 100
_STEPS_IN_A_DOUBLING = 4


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
