"""Findings try one fix at a time, with the clients elsewhere. The search has the last word."""

import re

from enclavelab.results.advice import Choice
from enclavelab.results.finding import Finding

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


def reconciled(finding: Finding, best: Choice) -> Finding:
    """Without a calling mode or EDMM setting that is not the best choice's."""
    options = finding.options
    if "--calling" in options and best.calling not in options:
        subject = options[options.index("--calling") + 1]
    elif f"edmm={str(not best.edmm).lower()}" in options and not finding.breaks:
        subject = "edmm"
    else:
        return finding
    names = re.compile(rf"(?<![a-z]){subject}(?![a-z])", re.IGNORECASE)
    kept = [each for each in _SENTENCE_END.split(finding.fix) if not names.search(each)]
    fix = " ".join(kept).removeprefix("Or ") or "The search found no setting that is worth it."
    changes: dict[str, object] = {"options": [], "gain": None, "security": None}
    return finding.model_copy(update=changes | {"fix": fix[0].upper() + fix[1:]})
