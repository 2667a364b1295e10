"""The document that `compare` writes. Its machine and settings are the second result's."""

from typing import Literal

from enclavelab.jobs.root import ImageUse
from enclavelab.results.document import Basis, Document, Part
from enclavelab.results.finding import Finding
from enclavelab.results.measurement import Ratio
from enclavelab.results.stacks import Code

Verdict = Literal["slower", "faster", "same", "too-close"]


class FigureChange(Part):
    """One figure in both results."""

    name: str
    """The figure's name."""
    before: float | None
    """Its value in the first result, or null if that lacks it."""
    after: float | None
    """Its value in the second result, or null if that lacks it."""

    @property
    def growth(self) -> float:
        return (self.after or 0) - (self.before or 0)


class FunctionChange(Code):
    """A function's added CPU time in both results. Its line is the later one."""

    before: float
    """The seconds that it adds in the first result."""
    after: float
    """The seconds that it adds in the second result."""

    @property
    def growth(self) -> float:
        return self.after - self.before


class SettingChange(Part):
    """A setting that differs between the results."""

    name: str
    """The setting's name."""
    before: str
    """Its value in the first result."""
    after: str
    """Its value in the second result."""


class Side(Part):
    """One of the two things that are compared."""

    name: str
    """Its name in tables."""
    basis: Basis
    """Where its figures come from."""
    command: list[str]
    """The job's command."""
    image: ImageUse | None = None
    """The container image that the job ran in, if any."""
    slowdown: Ratio | None
    """Its slowdown, if it has one."""
    technology: str | None = None
    """What protected the program. It is null for a native run, and in a result that was stored
    without it."""


class Pair(Part):
    """A prediction or a backend's runs, and its counterpart in the other result."""

    before: Side
    """The one in the first result."""
    after: Side
    """The one in the second result."""
    verdict: Verdict | None
    """How the slowdown changed. It is null if a side has none, as with a run that has no
    baseline."""
    costs_more: bool = False
    """Whether protection adds clearly more time to each operation, and the protected server is
    clearly slower. If it is slower natively too, the slowdown may still have shrunk. Only two
    predictions that count operations, for one platform, runtime and calling mode, are judged."""
    per_operation: bool
    """Whether CPU times and counts are divided by each side's operations."""
    settings: list[SettingChange]
    """The settings that differ."""
    figures: list[FigureChange]
    """The times, throughput, sizes and counts."""
    added_cpu_seconds: list[FigureChange]
    """The added CPU time by cause, the largest change first."""
    syscalls: list[FigureChange]
    """The added CPU time of the 20 system calls that changed most, in order."""
    files: list[FigureChange]
    """The added CPU time of the 20 files that changed most, in order."""
    functions: list[FunctionChange] | None = None
    """The functions whose change chance does not explain, the largest first. It is null unless both
    results have stacks."""
    new_findings: list[Finding]
    """The findings that only the second result has."""
    gone_findings: list[Finding]
    """The findings that only the first result has."""
    warnings: list[str]
    """Reasons to doubt the comparison."""


class Difference(Document):
    """The result of `compare`. Its `machine` and `settings` are those of the second result."""

    kind: Literal["difference"] = "difference"
    results: list[Pair]
    """Each prediction or entry that both results have."""
    unmatched: list[str]
    """Entries that only one of the two results has."""
