"""The one rule that compares a run here with a published case, and the summary of many."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from validation.cases import Case


@dataclass(frozen=True)
class Times:
    """A job's native seconds, and what the enclave adds to them."""

    native: float
    added: float

    def __sub__(self, other: "Times") -> "Times":
        return Times(self.native - other.native, self.added - other.added)

    def against(self, native: float) -> "Times":
        """The same time in the enclave, set against another build's native time."""
        return Times(native, self.native + self.added - native)


@dataclass(frozen=True)
class Row:
    """Every figure is a slowdown."""

    case: str
    published: float
    predicted: float
    low: float
    high: float
    emulated: float | None = None
    fitted: bool = False
    in_view: bool = False
    client_limited: bool = False
    refitted: float | None = None
    """Of a fitted case: the prediction when its constants are fitted without it."""

    @property
    def error(self) -> float:
        return self.predicted / self.published - 1

    @property
    def refitted_error(self) -> float:
        """The error with no constant fitted to this case."""
        return (self.predicted if self.refitted is None else self.refitted) / self.published - 1

    @property
    def held(self) -> bool:
        return self.low <= self.published <= self.high


@dataclass(frozen=True)
class Summary:
    cases: int
    median_error: float
    held: int
    median_width: float
    """The high end of a range over its low end."""


def slowdown(case: Case, ours: Times, operations: float | None) -> float:
    """The published native time plus our added time, over the published native time.

    Our native time stands in where none is published, or where operations cannot be counted.
    """
    if case.native_seconds is None or operations is None:
        return 1 + ours.added / ours.native
    return 1 + ours.added / operations / case.native_seconds


def published_slowdown(case: Case, ours: Times, operations: float | None) -> float:
    """As published; for an enclave's time alone, that over our native time."""
    if case.slowdown is not None:
        return case.slowdown
    if case.enclave_seconds is None or operations is None:
        raise ValueError(f"{case.id} has no slowdown, so it needs a time and its operations.")
    return case.enclave_seconds * operations / ours.native


def summarize(rows: Sequence[Row]) -> Summary | None:
    """Of the rows whose native run was not limited by its client, if there are any."""
    rows = [row for row in rows if not row.client_limited]
    if not rows:
        return None
    return Summary(
        cases=len(rows),
        median_error=statistics.median(abs(row.error) for row in rows),
        held=sum(row.held for row in rows),
        median_width=statistics.median(row.high / row.low for row in rows),
    )
