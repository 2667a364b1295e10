"""Something that a result's reader should act on."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part


class Evidence(Part):
    """One thing in the profile that a finding rests on."""

    kind: Literal["file", "library", "mapping", "process", "syscall"]
    name: str
    detail: str = ""


class Gain(Part):
    """What a fix saves. A negative figure is a cost."""

    basis: Literal["predicted"] = "predicted"
    seconds: float = 0
    """Of the run in the enclave; for a server, of serving the recorded requests at its peak."""
    slowdown: float | None = None
    """After the fix, still against the native run as it was recorded."""
    cpu_seconds: float = 0
    startup_seconds: float = 0
    memory_bytes: int = 0
    at_most: bool = False
    """Whether the figures are a bound, since the gain depends on how far the fix can be taken."""


class Finding(Part):
    id: str
    message: str
    fix: str
    evidence: list[Evidence] = Field(default_factory=list)
    options: list[str] = Field(default_factory=list)
    """The words to add to an enclavelab command to apply the fix, where there are any."""
    gain: Gain | None = None
    breaks: bool = False
    """Whether the program would fail without the fix."""
    security: str | None = None
    """What the fix gives up, if it weakens security."""
