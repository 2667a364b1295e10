"""A prediction's verdict."""

from collections.abc import Sequence

from enclavelab.results.finding import Finding
from enclavelab.results.verdict import worst
from enclavelab.runtimes.judging import Judgement, judge

__all__ = ["judge", "with_findings"]


def with_findings(judged: Judgement, findings: Sequence[Finding]) -> Judgement:
    """With those of the replay, which may show that a size is too small. Those that break lead."""
    ids = {finding.id for finding in judged.findings}
    found = [*judged.findings, *(finding for finding in findings if finding.id not in ids)]
    verdict = judged.verdict
    if any(finding.breaks for finding in findings):
        verdict = worst([verdict, "needs-changes"])
    return Judgement(verdict, sorted(found, key=lambda finding: not finding.breaks))
