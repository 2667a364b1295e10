"""The document that `check` writes."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part, Unwritten
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Judged, Verdict


class Tolerated(Part):
    """A refusal that the job survived."""

    id: str
    calls: int
    example: str
    harmless: bool = False
    """Programs do without it as a rule, so the screen leaves it out."""


class Check(Judged):
    kind: Literal["check"] = "check"
    verdict: Verdict
    basis: Literal["predicted", "native", "emulated", "no-enclave"]
    """What ran last: nothing, the job as it is, the trial, or the real runtime."""
    runtime: str
    command: list[str]
    manifest: str | None = None
    findings: list[Finding]
    tolerated: list[Tolerated] = Field(default_factory=list)
    succeeded: bool = False
    """Whether the job ended well in what ran last. It may have lost data all the same."""
    confirmed_by: str | None = None
    """The backend that really ran it."""
    disagreed: bool = False
    """The trial had the other outcome, and was overruled."""
    notes: list[str] = Field(default_factory=list)
    cause: Unwritten = ""
    """How the job failed, which may quote its output."""
    output: Unwritten = ""
    """What the job last printed, if it failed."""
