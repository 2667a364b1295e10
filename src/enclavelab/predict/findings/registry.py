"""Discovering the findings, and putting them in order."""

from collections.abc import Callable
from functools import cache

from enclavelab.core.discovery import modules_with
from enclavelab.predict.findings.context import Context
from enclavelab.results import Finding, Gain


def find_all(context: Context) -> list[Finding]:
    """Those that break the program first, then the largest gain first."""
    found = (find(context) for find in _finders().values())
    return sorted((finding for finding in found if finding), key=_urgency, reverse=True)


def finding_ids() -> list[str]:
    """Every finding's id, which is the name of its module with hyphens."""
    return list(_finders())


@cache
def _finders() -> dict[str, Callable[[Context], Finding | None]]:
    modules = modules_with("enclavelab.predict.findings", "find")
    return {name: module.find for name, module in modules.items()}


def _urgency(finding: Finding) -> tuple[bool, float, float, int]:
    gain = finding.gain or Gain()
    return finding.breaks, gain.seconds + gain.startup_seconds, gain.cpu_seconds, gain.memory_bytes
