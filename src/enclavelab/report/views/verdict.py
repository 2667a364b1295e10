"""The line that every answer to "will it run?" opens with."""

from collections.abc import Sequence

from enclavelab.core.secret_rules import MASK
from enclavelab.core.units import first_few
from enclavelab.report.notes import Note, Notes, Tone, step
from enclavelab.report.text import sentences, shell_line
from enclavelab.report.view import Short, View
from enclavelab.report.views.findings import findings_block, short_findings
from enclavelab.results import Finding, Prediction
from enclavelab.results.verdict import Judged, Verdict
from enclavelab.runtimes.finding_ids import VerdictId

_WORDS: dict[Verdict, tuple[str, Tone]] = {
    "runs": ("runs", "good"),
    "unsure": ("unsure whether it runs", "notice"),
    "needs-changes": ("needs changes to run", "error"),
    "cannot-run": ("cannot run", "error"),
}
_TRIED = {
    "emulated": "From a trial that emulates it.",
    "no-enclave": "From a run with the runtime itself, without SGX.",
}
USE_A_VM = Note(
    "Next",
    "Change the program, or use a confidential VM, where it runs as it is. "
    "'enclavelab advise', with the same job or profile, gives the cost of SEV-SNP and of TDX.",
)


def verdict_note(document: Judged, findings: Sequence[Finding], how: str = "") -> Note | None:
    """With the command that would settle it."""
    note = short_verdict(document, findings, how)
    if note is None or not document.check_command:
        return note
    return note._replace(
        text=f"{note.text} This settles it:", code=[shell_line(document.check_command)]
    )


def settling_step(document: Judged) -> list[Notes]:
    if not (command := shell_line(document.check_command)):
        return []
    masked = f" (fill in each {MASK})" * (MASK in command)
    return step(f"Find out whether it runs, by trying it{masked}:", command)


def short_verdict(document: Judged, findings: Sequence[Finding], how: str = "") -> Note | None:
    if document.verdict is None:
        return None
    basis = document.verdict_basis if isinstance(document, Prediction) else "predicted"
    how = how or _TRIED.get(basis, "Predicted from a native run.")
    words, tone = _WORDS[document.verdict]
    ids = dict.fromkeys(each.id for each in findings if each.breaks)
    causes = first_few([id for id in ids if id != VerdictId.FAILED])  # That one names no cause.
    text = f"{words} in {document.verdict_for}{f': {causes}' * bool(causes)}."
    return Note("Verdict", sentences(text, how), tone)


def cannot_run(title: str, subject: str, document: Judged, findings: Sequence[Finding]) -> View:
    """In place of figures that would promise what cannot be had."""
    breaking, steps = [each for each in findings if each.breaks], [Notes("", [USE_A_VM])]
    verdict = verdict_note(document, findings)
    above = [Notes("", [verdict] if verdict else []), Notes("", short_findings(breaking))]
    blocks, short = [findings_block(breaking), *steps], Short(above, ["the evidence"], steps)
    return View(title, subject, "So no speed is given.", [], blocks, True, verdict, [short])
