"""Reading a plot's curves, to judge a claim by them."""

from collections.abc import Iterable, Mapping

from enclavelab.research.claims import Tested, curve_of
from enclavelab.results.analysis import PaperComparison

LEVEL = 1.1
"""Within this ratio, two figures are what a paper calls the same."""
APART = 1.25
"""Within this ratio they are similar, and beyond it one is clearly worse."""


class Lines:
    """Our curves of one plot, by name."""

    def __init__(self, paper: PaperComparison, plot: str) -> None:
        self._plots, self._plot = paper.plots, plot

    def __getitem__(self, name: str) -> dict[float, float]:
        return {float(x): y for x, y in curve_of(self._plots, self._plot, name).points}

    def bars(self, name: str) -> dict[str, float]:
        return {str(x): y for x, y in curve_of(self._plots, self._plot, name).points}

    def ratio(self, above: str, below: str) -> dict[float, float]:
        under = self[below]
        return {x: y / under[x] for x, y in self[above].items()}


def predicted(ours: float, passed: bool, note: str = "") -> Tested:
    return Tested(ours, passed, "predicted", note)


def widest(ratios: Iterable[float]) -> float:
    """The ratio that is furthest from 1, turned to be above it."""
    return max(max(ratio, 1 / ratio) for ratio in ratios)


def within(curve: Mapping[float, float], low: float, high: float) -> list[float]:
    return [y for x, y in curve.items() if low <= x <= high]
