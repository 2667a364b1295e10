"""Something that a result's reader should act on."""

from typing import Any, Literal

from pydantic import Field, computed_field, model_validator

from enclavelab.results.document import Part
from enclavelab.results.stacks import Place

Severity = Literal["error", "warning", "insecure", "note"]
"""The program would fail; it may fail or crawl; a protection is given up; worth knowing."""
EvidenceKind = Literal["file", "library", "mapping", "process", "syscall"]


class Evidence(Part):
    """One thing in the profile that a finding rests on."""

    kind: EvidenceKind
    name: str
    detail: str = ""


def seen(kind: EvidenceKind, name: str, detail: str) -> Evidence:
    return Evidence(kind=kind, name=name, detail=detail)


class Gain(Part):
    """What a fix saves. A negative figure is a cost."""

    basis: Literal["predicted"] = "predicted"
    seconds: float = 0
    """Of the run in the enclave; for a server, of serving the recorded requests at its peak."""
    peak_ratio: float | None = None
    """For a server, whose load decides how long it runs: its peak throughput after, over before."""
    p50_ratio: float | None = None
    """For a server at a given rate: its median latency after, over before."""
    slowdown: float | None = None
    """After the fix, still against the native run as it was recorded."""
    cpu_seconds: float = 0
    startup_seconds: float = 0
    memory_bytes: int = 0
    at_most: bool = False
    """Whether the figures are a bound, since the gain depends on how far the fix can be taken."""


class Finding(Part):
    id: str
    severity: Severity = "warning"
    key: str = ""
    """The key of a configuration file that it is about, if any."""
    line: int | None = None
    """None for a key that the file leaves at its default."""
    message: str
    fix: str
    evidence: list[Evidence] = Field(default_factory=list)
    places: list[Place] = Field(default_factory=list)
    """Where it happens in the user's own code. Empty if the profile's stacks do not show that."""
    options: list[str] = Field(default_factory=list)
    """The words to add to an enclavelab command to apply the fix, where there are any."""
    gain: Gain | None = None
    security: str | None = None
    """What the fix gives up, if it weakens security."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def breaks(self) -> bool:
        """Whether the program would fail without the fix."""
        return self.severity == "error"

    @model_validator(mode="before")
    @classmethod
    def _severity_from_breaks(cls, fields: Any) -> Any:
        """Stored results may have `breaks` and no severity."""
        if isinstance(fields, dict) and fields.get("breaks") is True:
            return {"severity": "error"} | fields
        return fields
