"""One recording on each technology and runtime. Every figure is predicted."""

from typing import Literal

from pydantic import Field

from enclavelab.platforms import Calling, Runtime
from enclavelab.results.capacity import Side
from enclavelab.results.document import Part
from enclavelab.results.prediction import Slowdown
from enclavelab.results.verdict import Verdict

PLAIN_MACHINES = 100
"""With no goal, `machines` do the work of this many unprotected ones."""


class Alternative(Part):
    """The job as recorded, on the target's cores. One that cannot run has no figures."""

    name: str
    """Such as 'SGX with Gramine'."""
    technology: str
    platform: str
    runtime: Runtime
    calling: Calling
    is_target: bool
    """The rest of the advice is for this one."""
    verdict: Verdict
    obstacles: list[str] = Field(default_factory=list)
    """The ids of the findings that break the program."""
    reason: str = ""
    """What the first of those says."""
    trusts: str
    """What must be trusted, beside the processor."""
    baseline: Literal["native", "a plain VM"]
    doubts: list[str] = Field(default_factory=list)
    """About its model, such as that no published case validates it."""
    slowdown: Slowdown | None = None
    startup_seconds: float | None = None
    """What it adds, with a guest's boot and one attestation."""
    p99_seconds: float | None = None
    """A server's: under the recorded load, or with a goal that of `plan`."""
    machines: int | None = None
    """For the goal's rate, or with no goal for the work of 100 unprotected machines."""
    plan: Side | None = None
    """What meets the goal, at the high end of the latency's range."""
    too_close_to: list[str] = Field(default_factory=list)
    """The names of those whose slowdown's range overlaps its own."""
    warnings: list[str] = Field(default_factory=list)
    """Reasons to doubt the recording, and so these figures."""

    def is_too_close_to(self, other: "Alternative") -> bool:
        if other is self or not (self.slowdown and other.slowdown):
            return False
        return self.slowdown.low <= other.slowdown.high and other.slowdown.low <= self.slowdown.high
