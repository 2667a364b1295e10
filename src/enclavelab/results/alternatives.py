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
    """The recorded job on one technology and runtime, on the target's cores. If it cannot run
    there, it has no figures."""

    name: str
    """Its name on the screen, such as "SGX with Gramine"."""
    technology: str
    """What protects the program."""
    platform: str
    """The platform that is priced."""
    runtime: Runtime
    """The runtime that is priced."""
    calling: Calling
    """The calling mode that is priced."""
    is_target: bool
    """Whether the rest of the advice is for this one."""
    verdict: Verdict
    """Whether the program will run there."""
    obstacles: list[str] = Field(default_factory=list)
    """The ids of the findings that break the program."""
    reason: str = ""
    """What the first of the obstacles says."""
    trusts: str
    """What must be trusted, beside the processor."""
    baseline: Literal["native", "a plain VM"]
    """What its slowdown is measured against."""
    doubts: list[str] = Field(default_factory=list)
    """Doubts about its model, such as that no published case validates it."""
    slowdown: Slowdown | None = None
    """The slowdown against the baseline."""
    startup_seconds: float | None = None
    """The start-up time that it adds, with a guest's boot and one attestation."""
    p99_seconds: float | None = None
    """A server's p99 latency under the recorded load, or with a goal that of `plan`."""
    machines: int | None = None
    """The machines needed for the goal's rate, or with no goal for the work of 100 unprotected
    machines."""
    plan: Side | None = None
    """What meets the goal, at the high end of the latency's range."""
    too_close_to: list[str] = Field(default_factory=list)
    """The names of the alternatives whose slowdown's range overlaps its own."""
    warnings: list[str] = Field(default_factory=list)
    """Reasons to doubt the recording, and so these figures."""

    def is_too_close_to(self, other: "Alternative") -> bool:
        if other is self or not (self.slowdown and other.slowdown):
            return False
        return self.slowdown.low <= other.slowdown.high and other.slowdown.low <= self.slowdown.high
