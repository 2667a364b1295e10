"""The one rule that compares a run here with a published case, and the summary of many.

Machines differ in native speed, so a prediction's own slowdown is not what is compared. The
predicted time of an operation is the published native time plus our added time, and the table
divides it by the published native time. Each case's platform is in its file under
`validation/reproductions/`, and is inferred where the source names no processor. Some cases need
more than that rule:

- Our native time stands in where none is published (`gh313-*`, `gdoc-*`), or where our program
  solves a problem of another size (`mesalock-*`, `tdx-blender-t1`, `snp-build-linux`). For a server
  it is at least its load's CPU time. These figures depend on the recording machine's speed.
- Where only the enclave's time is published (`gdoc-*`), Published is that time over our native
  time. It is not a slowdown that anyone measured.
- Where the published native run was limited by its client, the server was partly idle, so the sum
  overstates the enclave's time. The case is marked `client-limited`.
- Where our own program does the published loop or join, or stands in for it (`v2-*`, `teebench-*`,
  `tyche-llama`, `*-npb-*`, `tdx-pytorch-t1`), it is predicted with the `--cpu-speed` that gives the
  published native time, since some costs are shares of that time. It is emulated without that
  option.
- Where the published enclave ran another build (`teebench-*`), that build is recorded too. Our
  added time is its predicted time in the enclave, less the usual build's native time.
- For a percentile of a server's latency, our added time is that percentile in the enclave less the
  native one. For a ping it is taken at 10 requests a second. The range has only the ends of the
  constants.
- Where a TDX guest is published against bare metal, the native side is the plain VM of the same
  report, since bare metal used another network path.
- Where the published time leaves out a set-up phase, a run of that phase alone is taken off ours.

The cases of confidential VMs, and their reproductions, were chosen before any error was known, and
none was dropped for its error. The model was then corrected with those errors in view. Most of
their published figures are single runs, and the two platforms' rows of each program share one
recording.
"""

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
