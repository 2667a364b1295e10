"""A review of a configuration that the user already has."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Judged


class Memory(Part):
    """Four sizes that are often taken for one another."""

    enclave_bytes: int | None
    """As configured."""
    peak_mapped_bytes: int
    working_set_bytes: int
    epc_bytes: int


class Review(Judged):
    kind: Literal["review"] = "review"
    basis: Literal["predicted"] = "predicted"
    file: str
    runtime: str
    commands: list[list[str]]
    """Of the profiles that the file was checked against."""
    memory: Memory | None = None
    findings: list[Finding]
    unchecked: list[str] = Field(default_factory=list)

    @property
    def fails(self) -> bool:
        return any(finding.breaks for finding in self.findings)

    @property
    def clean(self) -> bool:
        return not any(finding.severity in ("error", "warning") for finding in self.findings)
