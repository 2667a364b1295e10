"""A screen's paragraphs and findings as a report's notes."""

from collections.abc import Iterable
from dataclasses import replace

from enclavelab.report.terminal.findings import evidence_texts, gain_text
from enclavelab.report.terminal.text import Paragraph, shell_line
from enclavelab.report.view import Note, Notes
from enclavelab.results import Finding

_MOST_NOTES = 40


def notes(title: str, paragraphs: Iterable[Paragraph]) -> Notes:
    """What a screen shows in bold yellow or red is a warning. Of too many, those come first."""
    items: list[Note] = []
    for label, text, style in paragraphs:
        if items and not label:
            items[-1] = replace(items[-1], text=f"{items[-1].text}\n{text}")
        else:
            items.append(Note(text, label.strip(), warning=style in ("bold yellow", "bold red")))
    if (more := len(items) - _MOST_NOTES) > 0:
        items.sort(key=lambda note: not note.warning)
        items[_MOST_NOTES:] = [Note(f"{more:,} more notes are in the result's JSON.")]
    return Notes(title, items)


def findings_notes(findings: Iterable[Finding]) -> Notes:
    return Notes("Findings and fixes", [_note(finding) for finding in findings])


def _note(finding: Finding) -> Note:
    fix = [finding.fix]
    if finding.gain and (gain := gain_text(finding.gain)):
        fix.append(f"Gain, {gain}.")
    if finding.security:
        fix.append(f"Weakens security. {finding.security}")
    return Note(
        "\n".join([finding.message, *(f"Seen: {text}" for text in evidence_texts(finding))]),
        label=f"{finding.id} (would fail)" if finding.breaks else finding.id,
        code=shell_line(finding.options),
        warning=finding.breaks,
        fix="\n".join(fix),
    )
