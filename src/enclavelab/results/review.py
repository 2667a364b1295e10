"""A review of a configuration that the user already has."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Document, Part
from enclavelab.results.finding import Evidence

Severity = Literal["error", "warning", "insecure", "note"]
"""The program would fail; it may fail or crawl; a protection is given up; worth knowing."""


class Remark(Part):
    id: str
    severity: Severity
    key: str
    line: int | None = None
    """None for a key that the file leaves at its default."""
    message: str
    fix: str
    evidence: list[Evidence] = Field(default_factory=list)


class Memory(Part):
    """Four sizes that are often taken for one another."""

    enclave_bytes: int | None
    """As configured."""
    peak_mapped_bytes: int
    working_set_bytes: int
    epc_bytes: int


class Review(Document):
    kind: Literal["review"] = "review"
    basis: Literal["predicted"] = "predicted"
    file: str
    runtime: str
    commands: list[list[str]]
    """Of the profiles that the file was checked against."""
    memory: Memory | None = None
    findings: list[Remark]
    unchecked: list[str] = Field(default_factory=list)

    @property
    def fails(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def clean(self) -> bool:
        return not any(finding.severity in ("error", "warning") for finding in self.findings)
