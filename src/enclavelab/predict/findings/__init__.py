"""Findings: what in a profile will break or slow the program, and what a fix gains.

Each module here that has a function `find(context) -> Finding | None` is one finding. Its id is
the module's name with hyphens. It is looked for only in an enclave, unless the module sets
`ALSO_IN_A_VM` or `ONLY_IN_A_VM`.
"""

from collections.abc import Callable
from functools import cache

from enclavelab.core.discovery import modules_with
from enclavelab.predict.findings.context import Context
from enclavelab.results import Finding, Gain


def find_all(context: Context) -> list[Finding]:
    """Those that break the program first, then the largest gain first."""
    found = (find(context) for find in finders(context.in_enclave).values())
    return sorted(filter(None, found), key=_urgency, reverse=True)


@cache
def finders(in_enclave: bool = True) -> dict[str, Callable[[Context], Finding | None]]:
    modules = modules_with(__name__, "find").items()
    return {
        name: module.find
        for name, module in modules
        if hasattr(module, "ALSO_IN_A_VM") or hasattr(module, "ONLY_IN_A_VM") != in_enclave
    }


def _urgency(finding: Finding) -> tuple[bool, float, float, int]:
    gain = finding.gain or Gain()
    return finding.breaks, gain.seconds + gain.startup_seconds, gain.cpu_seconds, gain.memory_bytes
