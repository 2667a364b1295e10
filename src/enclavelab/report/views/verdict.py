"""The line that every answer to "will it run?" opens with."""

from collections.abc import Sequence

from enclavelab.core.units import first_few
from enclavelab.report.notes import Note, Notes, Tone
from enclavelab.report.text import sentences, shell_line
from enclavelab.report.view import View
from enclavelab.report.views.findings import findings_block
from enclavelab.results import Finding, Prediction
from enclavelab.results.verdict import Judged, Verdict

_WORDS: dict[Verdict, tuple[str, Tone]] = {
    "runs": ("runs", "good"),
    "unsure": ("unsure whether it runs", "notice"),
    "needs-changes": ("needs changes to run", "error"),
    "cannot-run": ("cannot run", "error"),
}
_TRIED = {
    "emulated": "From an emulated trial.",
    "no-enclave": "From a run with the runtime itself, without SGX.",
}
USE_A_VM = Note(
    "Next",
    "Change the program, or use a confidential VM, where it runs as it is. "
    "'enclavelab advise', with the same job or profile, gives the cost of SEV-SNP and of TDX.",
)


def verdict_note(document: Judged, findings: Sequence[Finding], how: str = "") -> Note | None:
    if document.verdict is None:
        return None
    basis = document.verdict_basis if isinstance(document, Prediction) else "predicted"
    how = how or _TRIED.get(basis, "Predicted from a native run.")
    words, tone = _WORDS[document.verdict]
    causes = first_few(list(dict.fromkeys(finding.id for finding in findings if finding.breaks)))
    text = f"{words} in {document.verdict_for}{f': {causes}' * bool(causes)}."
    code = [shell_line(document.check_command)] if document.check_command else []
    return Note("Verdict", sentences(text, how, "This settles it:" * bool(code)), tone, code=code)


def cannot_run(title: str, subject: str, document: Judged, findings: Sequence[Finding]) -> View:
    """In place of figures that would promise what cannot be had."""
    blocks = [findings_block(each for each in findings if each.breaks), Notes("", [USE_A_VM])]
    verdict = verdict_note(document, findings)
    return View(title, subject, "So no speed is given.", [], blocks, True, verdict)
