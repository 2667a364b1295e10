"""The document that `compare` writes. Its machine and settings are the second result's."""

from typing import Literal

from enclavelab.jobs.root import ImageUse
from enclavelab.results.document import Basis, Document, Part
from enclavelab.results.finding import Finding
from enclavelab.results.measurement import Ratio
from enclavelab.results.stacks import Code

Verdict = Literal["slower", "faster", "same", "too-close"]


class FigureChange(Part):
    """One figure in both results. It is null in one that does not have it."""

    name: str
    before: float | None
    after: float | None

    @property
    def growth(self) -> float:
        return (self.after or 0) - (self.before or 0)


class FunctionChange(Code):
    """A function's added CPU time in both results. Its line is the later one."""

    before: float
    after: float

    @property
    def growth(self) -> float:
        return self.after - self.before


class SettingChange(Part):
    name: str
    before: str
    after: str


class Side(Part):
    name: str
    basis: Basis
    command: list[str]
    image: ImageUse | None = None
    slowdown: Ratio | None
    technology: str | None = None
    """None for a native run, and in a result that was stored without it."""


class Pair(Part):
    """A prediction or a backend's runs, and its counterpart in the other result."""

    before: Side
    after: Side
    verdict: Verdict | None
    """Of the slowdown. Null if a side has none, as a run without a baseline does not."""
    per_operation: bool
    """Whether CPU times and counts are divided by each side's operations."""
    settings: list[SettingChange]
    figures: list[FigureChange]
    """Times, throughput, sizes and counts."""
    added_cpu_seconds: list[FigureChange]
    """By cause, the largest change first; as are the next two."""
    syscalls: list[FigureChange]
    files: list[FigureChange]
    functions: list[FunctionChange] | None = None
    """Only changes that chance does not explain, the largest first. Null without both stacks."""
    new_findings: list[Finding]
    gone_findings: list[Finding]
    warnings: list[str]


class Difference(Document):
    kind: Literal["difference"] = "difference"
    results: list[Pair]
    unmatched: list[str]
    """Entries that only one of the two results has."""
