"""What a search is after: a metric to maximize or minimize, within limits."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

from enclavelab.core.errors import BadInput, nearest
from enclavelab.core.units import parse_duration, parse_size

_LIMIT = re.compile(r"\s*([^\s<>=]+)\s*(<=|>=|<|>)\s*(\S.*?)\s*")
_HOLDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NO_METRIC = "The run gave no metric"
_GROUPS = ("extra", "latency", "counts", "counters")
LATENCY = re.compile(r"latency(\..*)?|p[\d.]+")
_TIME = re.compile(rf"{LATENCY.pattern}|(\w+_)?seconds(_per_operation|\..*)?")


def unit_of(metric: str) -> str:
    """'s', 'ops/s', 'B', or nothing."""
    if _TIME.fullmatch(metric):
        return "s"
    return "ops/s" if metric == "throughput" else "B" if metric.endswith("_bytes") else ""


def figure(metric: str, figures: Mapping[str, float]) -> float:
    """The metric among a run's figures, where 'p99' is short for 'latency.p99'."""
    full = "latency.mean" if metric == "latency" else metric
    for name in (full, *(f"{group}.{metric}" for group in _GROUPS)):
        if name in figures:
            return figures[name]
    names = [_short(name) for name in figures]
    match = nearest(metric, names)
    raise BadInput(
        f"{NO_METRIC} '{metric}'." + (f" Did you mean '{match}'?" if match else ""),
        f"It gave {', '.join(names)}.",
    )


def _short(name: str) -> str:
    group, _, rest = name.partition(".")
    return "latency" if name == "latency.mean" else rest if group in _GROUPS else name


@dataclass(frozen=True)
class Limit:
    text: str
    metric: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Limit":
        match = _LIMIT.fullmatch(text)
        if not match:
            raise BadInput(f"'{text}' is not a limit.", "Write it like 'p99 < 5ms'.")
        metric, comparison, bound = match.groups()
        return cls(text.strip(), metric, comparison, _bound(text, bound, unit_of(metric)))

    def holds(self, figures: Mapping[str, float]) -> bool:
        return bool(_HOLDS[self.comparison](figure(self.metric, figures), self.bound))

    def __str__(self) -> str:
        return self.text


def _bound(limit: str, text: str, unit: str) -> float:
    try:
        number = float(text)
    except ValueError:
        if unit in ("s", "B"):
            return parse_duration(text) if unit == "s" else parse_size(text)
    else:
        if not math.isfinite(number):
            raise BadInput(f"The limit '{limit}' has no bound.", "Give a finite number.")
        if unit == "s":
            raise BadInput(
                f"In the limit '{limit}', the time has no unit.", f"Write {text}ms or {text}s."
            )
        return number
    raise BadInput(f"In the limit '{limit}', '{text}' is not a number.", "Leave out any unit.")


@dataclass(frozen=True)
class Objective:
    metric: str
    maximize: bool
    limits: tuple[Limit, ...] = ()

    @property
    def unit(self) -> str:
        return unit_of(self.metric)
