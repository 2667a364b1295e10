"""Findings: what in a profile will break or slow the program, and what a fix gains.

Each module here that has a function `find(context) -> Finding | None` is one finding.
"""

from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.registry import find_all, finding_ids

__all__ = ["Change", "Context", "find_all", "finding_ids"]
