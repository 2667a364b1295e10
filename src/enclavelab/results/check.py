"""The document that `check` writes."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part, Unwritten
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Judged, Verdict


class Tolerated(Part):
    """A refusal that the job survived."""

    id: str
    """The refusal's id."""
    calls: int
    """How many calls were refused."""
    example: str
    """A path or an argument of one of them."""
    harmless: bool = False
    """Whether programs do without it as a rule. The screen leaves those out."""


class Check(Judged):
    """The result of `check`."""

    kind: Literal["check"] = "check"
    verdict: Verdict
    """Whether the program will run."""
    basis: Literal["predicted", "native", "emulated", "no-enclave"]
    """What ran last: nothing (`predicted`), the job as it is (`native`), the trial (`emulated`), or
    the real runtime (`no-enclave`)."""
    runtime: str
    """The runtime that the job was checked for."""
    command: list[str]
    """The job's command."""
    manifest: str | None = None
    """The path of your own manifest, if you gave one."""
    findings: list[Finding]
    """What stands in the program's way, or may do so."""
    tolerated: list[Tolerated] = Field(default_factory=list)
    """The refusals that the job survived."""
    succeeded: bool = False
    """Whether the job ended well in what ran last. It may have lost data all the same."""
    confirmed_by: str | None = None
    """The backend that really ran the job, if one did."""
    disagreed: bool = False
    """Whether the trial had the other outcome, and the real runtime overruled it."""
    notes: list[str] = Field(default_factory=list)
    """Remarks on how the check was made."""
    cause: Unwritten = ""
    """How the job failed. It may quote the job's output, so it is empty in a file."""
    output: Unwritten = ""
    """What a failed job last printed. It may hold secrets, so it is empty in a file."""
