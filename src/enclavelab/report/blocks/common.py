"""What most views need: units for an axis, and ways to keep a big document's page small."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from enclavelab.core.units import GIB, KIB, MIB, format_times
from enclavelab.platforms import Settings
from enclavelab.report.terminal.measurement import basis_meanings
from enclavelab.results.measurement import Ratio

SEE_WARNINGS = "See the warnings at the end."
MOST_BARS = 30
MOST_LINES = 9
MOST_POINTS = 60  # on a line
_WIDE_SPAN = 25
_PREFIXED: dict[str, dict[str, float]] = {
    "s": {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9},
    "B": {"GiB": GIB, "MiB": MIB, "KiB": KIB, "B": 1},
}
_Item = TypeVar("_Item")


def scaled(unit: str, values: Iterable[float]) -> tuple[str, float]:
    """The multiple of 's' or 'B' that suits the values, and its size. Other units stay."""
    top = max(map(abs, values), default=0)
    multiples = _PREFIXED.get(unit, {}).items()
    return next(((name, size) for name, size in multiples if top >= size), (unit, 1))


def is_wide(values: Iterable[float]) -> bool:
    """Whether they call for a log axis, and it could show them all."""
    listed = list(values)
    return bool(listed) and min(listed) > 0 and max(listed) > _WIDE_SPAN * min(listed)


def bases(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def meanings(names: Sequence[str], settings: Settings) -> str:
    meant = basis_meanings(names, settings).items()
    return " ".join(f"{basis.capitalize()} means {meaning}." for basis, meaning in meant)


def interval(ratio: Ratio | None) -> str:
    if ratio is None or ratio.low is None or ratio.high is None:
        return ""
    return f"95% within {format_times(ratio.low)} to {format_times(ratio.high)}"


def ends(ratio: Ratio | None) -> tuple[float | None, float | None, float | None]:
    return (ratio.estimate, ratio.low, ratio.high) if ratio else (None, None, None)


def thinned(items: Sequence[_Item], most: int) -> list[_Item]:
    """Evenly spaced ones, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[n * (len(items) - 1) // (most - 1)] for n in range(most)]


def shown_of(shown: int, total: int, which: str) -> str:
    """A sentence for a caption, if some were left out: 'The 30 slowest of 200 are shown.'"""
    return f"The {shown:,} {which} of {total:,} are shown." if shown < total else ""


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
