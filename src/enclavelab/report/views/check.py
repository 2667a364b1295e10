"""Whether a job runs: the verdict, what it did not survive, and what it did."""

from enclavelab.core.units import first_few
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import Cell, Table
from enclavelab.report.text import job_line
from enclavelab.report.view import Short, View
from enclavelab.report.views.findings import findings_block, more_findings, short_findings
from enclavelab.report.views.verdict import USE_A_VM, verdict_note
from enclavelab.results.check import Check
from enclavelab.results.verdict import fails

_MOST_TOLERATED = 8


def view(check: Check) -> View:
    output = noted("Failure", [check.cause])
    output += [Note("Output", code=check.output.splitlines())] if check.output else []
    names = first_few([each.id for each in check.tolerated if not each.harmless], _MOST_TOLERATED)
    rows: list[list[Cell]] = [[each.id, each.calls, each.example] for each in check.tolerated]
    verdict, notes = verdict_note(check, check.findings, _how(check)), noted("Note", check.notes)
    findings = short_findings(check.findings, most=len(check.findings))
    steps = [Notes("", _next(check))]
    above = [Notes("", each) for each in ([verdict] if verdict else [], findings, output, notes)]
    more = more_findings(len(check.findings) - len(findings)) + ["the evidence"] * bool(findings)
    more += ["the refusals that it survived"] * bool(names)
    return View(
        "Will it run?",
        job_line(check.command, check.image)
        + (f"\nwith {check.manifest}" if check.manifest else ""),
        "",
        [],
        [
            findings_block(check.findings),
            Notes("", output, brief=True),
            Notes("", noted("Tolerated", [names]), brief=True),
            Table(
                "tolerated", "What it tolerated", ["Refusal", "Calls", "Last"], rows, detail=True
            ),
            Notes("Notes", notes),
            *steps,
        ],
        headed=True,
        verdict=verdict,
        short=[Short(above, more, steps)],
    )


def _how(check: Check) -> str:
    if check.confirmed_by and check.succeeded and fails(check.verdict):
        return f"The job ended well with {check.confirmed_by}, but that run cannot show this."
    if check.disagreed:
        real, emulated = ("worked", "failed") if check.succeeded else ("failed", "worked")
        return (
            f"It {real} under {check.confirmed_by}, without SGX, though it {emulated} in our "
            "emulation. The verdict follows the real run."
        )
    if check.confirmed_by:
        return f"Confirmed with {check.confirmed_by}, without SGX."
    if check.basis == "emulated":
        return f"From a trial that emulates it, not from {check.verdict_for.split()[0]} itself."
    return "It ran natively." if check.basis == "native" else "Predicted from a native run."


def _next(check: Check) -> list[Note]:
    if check.verdict == "runs":
        return [Note("Next", "'enclavelab predict' says how much slower it will be.")]
    if check.verdict == "cannot-run":
        return [USE_A_VM]
    return noted("Next", ["Follow the fixes above, then check it again."] * bool(check.findings))
