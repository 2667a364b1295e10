"""A view's charts, as plain data, and ways to keep those of a big result small."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from enclavelab.core.units import GIB, KIB, MIB
from enclavelab.report.notes import Block

MOST_BARS = 30
MOST_LINES = 9
MOST_POINTS = 60  # on a line
_PREFIXED: dict[str, dict[str, float]] = {
    "s": {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9},
    "B": {"GiB": GIB, "MiB": MIB, "KiB": KIB, "B": 1},
}
_Item = TypeVar("_Item")


class Axis(NamedTuple):
    title: str
    unit: str = ""
    """Seconds ('s') and bytes ('B') are drawn in the multiple that suits them."""
    log: bool | None = False
    """None if that depends on the values' span. A log axis leaves out those not above zero."""
    format: str = ",~r"
    """Of the ticks, as d3-format has it: '%' for shares, '~s' for 20k, 'd' for whole numbers."""
    zero: bool = True
    domain: tuple[float, float] | None = None
    hint: str = ""
    mark: tuple[str, float] | None = None
    """A labelled line at this value of the horizontal axis."""


class Point(NamedTuple):
    x: float
    y: float
    series: str = ""
    low: float | None = None
    high: float | None = None
    note: str = ""
    """Added to the tooltip."""


class Bar(NamedTuple):
    label: str
    value: float
    series: str = ""
    """In a heat map, the column."""
    low: float | None = None
    high: float | None = None
    note: str = ""
    """Added to the tooltip."""


@dataclass(frozen=True)
class Chart(Block):
    """Only a page and the exports draw charts."""

    name: str
    """Names the exported file, so it holds none of a user's text."""
    title: str


@dataclass(frozen=True)
class BarChart(Chart):
    items: Sequence[Bar]
    x: Axis
    caption: str = ""
    form: Literal["bars", "stacked", "heat map"] = "bars"


@dataclass(frozen=True)
class LineChart(Chart):
    items: Sequence[Point]
    x: Axis
    y: Axis
    caption: str = ""
    form: Literal["lines", "steps", "bands"] = "lines"
    dots: Sequence[Point] = ()
    """Drawn in grey, behind the lines."""


class Box(NamedTuple):
    """A function in a flame graph, as called by way of the boxes above it."""

    name: str
    where: str
    is_own: bool
    parent: int | None
    """The place of its caller among the boxes. The first box has none, and stands for all."""
    itself: float
    """Seconds, without those of the boxes below it."""
    by_cause: Sequence[float]
    """The same for each of the graph's causes."""


@dataclass(frozen=True)
class FlameGraph(Chart):
    items: Sequence[Box]
    causes: Sequence[str]
    caption: str = ""


Drawn = BarChart | LineChart | FlameGraph


def scaled(unit: str, values: Iterable[float]) -> tuple[str, float]:
    """The multiple of 's' or 'B' that suits the values, and its size. Other units stay."""
    top = max(map(abs, values), default=0)
    multiples = _PREFIXED.get(unit, {}).items()
    return next(((name, size) for name, size in multiples if top >= size), (unit, 1))


def thinned(items: Sequence[_Item], most: int) -> list[_Item]:
    """Evenly spaced ones, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[n * (len(items) - 1) // (most - 1)] for n in range(most)]


def shown_of(shown: int, total: int, which: str) -> str:
    """A sentence for a caption, if some were left out: 'The 30 slowest of 200 are shown.'"""
    return f"The {shown:,} {which} of {total:,} are shown." if shown < total else ""
