"""A review of a configuration that the user already has."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Judged


class Memory(Part):
    """Four sizes that are often taken for one another."""

    enclave_bytes: int | None
    """The enclave's size, as the file gives it."""
    peak_mapped_bytes: int
    """The most that a process mapped. The enclave must hold this."""
    working_set_bytes: int
    """The memory that the program really used. The EPC should hold this."""
    epc_bytes: int
    """The size of the target's EPC."""


class Review(Judged):
    """The result of `configure --check`."""

    kind: Literal["review"] = "review"
    basis: Literal["predicted"] = "predicted"
    """The verdict is predicted, and nothing ran in an enclave."""
    file: str
    """The file that was reviewed."""
    runtime: str
    """The runtime that the file is for."""
    commands: list[list[str]]
    """The command of each profile that the file was checked against."""
    memory: Memory | None = None
    """The sizes of memory, if there was a profile."""
    findings: list[Finding]
    """What is wrong with the file, the most severe first."""
    unchecked: list[str] = Field(default_factory=list)
    """What the review could not check, and why."""

    @property
    def fails(self) -> bool:
        return any(finding.breaks for finding in self.findings)

    @property
    def clean(self) -> bool:
        return not any(finding.severity in ("error", "warning") for finding in self.findings)
