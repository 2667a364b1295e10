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
    """What sort of thing it is."""
    name: str
    """Its path or name."""
    detail: str = ""
    """What the profile shows of it."""


def seen(kind: EvidenceKind, name: str, detail: str) -> Evidence:
    return Evidence(kind=kind, name=name, detail=detail)


class Gain(Part):
    """What a fix saves. It is predicted for that fix alone. A negative figure is a cost."""

    basis: Literal["predicted"] = "predicted"
    """A gain is always predicted."""
    seconds: float = 0
    """The run time saved in the enclave. For a server, it is the time saved in serving the recorded
    requests at its peak."""
    peak_ratio: float | None = None
    """A server's peak throughput after the fix, divided by that before."""
    p50_ratio: float | None = None
    """A server's median latency at the given rate after the fix, divided by that before."""
    slowdown: float | None = None
    """The slowdown after the fix, still against the native run as it was recorded."""
    cpu_seconds: float = 0
    """The CPU time saved."""
    startup_seconds: float = 0
    """The start-up time saved."""
    memory_bytes: int = 0
    """The memory saved."""
    at_most: bool = False
    """Whether the figures are a bound, since the gain depends on how far the fix can be taken."""


class Finding(Part):
    """Something that you should know about a program, a configuration or a measurement."""

    id: str
    """Its name in the list of findings."""
    severity: Severity = "warning"
    """With `error` the program would fail, and with `warning` it may fail or be slow. `insecure`
    means that a protection is given up, and a `note` is only worth knowing."""
    key: str = ""
    """The key of a configuration file that it is about, if any."""
    line: int | None = None
    """The line of that key. It is null if the file leaves the key at its default."""
    message: str
    """What was found."""
    fix: str
    """The setting or the change to make."""
    evidence: list[Evidence] = Field(default_factory=list)
    """The files, libraries, mappings, processes or system calls that show it."""
    places: list[Place] = Field(default_factory=list)
    """Where it happens in the user's own code. Empty if the profile's stacks do not show that."""
    options: list[str] = Field(default_factory=list)
    """The words to add to a `predict` or `run` command to apply the fix, if there are any. They
    take the place of options that set the same thing."""
    gain: Gain | None = None
    """What the fix saves, if that can be predicted."""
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
