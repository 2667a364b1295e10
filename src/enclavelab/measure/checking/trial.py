"""What a trial shows: why the job failed, or what its success leaves in doubt."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from enclavelab.core.errors import EnclavelabError
from enclavelab.core.units import first_few
from enclavelab.jobs import Job
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.checking.attempts import Attempt, Attempts
from enclavelab.measure.checking.culprits import culprits, suspects
from enclavelab.processes.copies.copy import in_place
from enclavelab.profiles.trial import Refusal
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Verdict, worst
from enclavelab.runtimes.configured import Configured
from enclavelab.runtimes.finding_ids import VerdictId
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.judging import Judgement, tolerates
from enclavelab.runtimes.known import Known
from enclavelab.runtimes.refusals import SYSCALL, finding_id, findings_of, is_harmless, words_for

_OUTSIDE = "unix-socket-outside"
_INTO_THE_TEMPLATE = (
    " 'enclavelab configure' does not write that. Add it as the first line of the template that "
    "it writes, or to that key's list if it is there, and give the template to --manifest."
)


def explained(
    runtime: Runtime,
    attempts: Attempts,
    failed: Attempt,
    remedies: Sequence[Judgement],
    search: bool,
    is_confirmed: bool,
    has_file: bool,
) -> tuple[Judgement, list[str]]:
    """With the ids that are to blame. `remedies` are what is known to help this program."""
    if in_place():
        return _suspected(runtime, failed)
    if any(finding.breaks for each in remedies for finding in each.findings):
        return _obstructed(runtime, failed, remedies)
    attempts.progress("Trying it again, in case it failed by chance")
    if not attempts.trial().failure:
        finding = Finding(
            id=VerdictId.FAILED,
            message="The trial failed once and then succeeded, so no refusal can be blamed.",
            fix="Look at its last output. Make the job succeed every time, and check it again.",
        )
        return Judgement("unsure", [finding]), []
    found = (
        culprits(runtime, attempts, failed) if search else suspects(runtime, failed.refusals)[:1]
    )
    if not found:
        # With the job's own arguments and variables, it may have failed by chance.
        is_sure = is_confirmed or attempts.configured.command or attempts.configured.unset
        verdict: Verdict = "needs-changes" if is_sure else "unsure"
        return unexplained("in the trial", verdict), [each.id for each in failed.refusals]
    findings = findings_of(runtime, found, "error")
    verdict, fix = "needs-changes", ""
    in_code = [each for each in found if not words_for(runtime, each.id).setting]
    if remedies:
        verdict = worst([verdict, *(each.verdict for each in remedies)])
        fix = " ".join(finding.fix for each in remedies for finding in each.findings)
    elif in_code and search and (mocking := _mocking(runtime, attempts, found, in_code)):
        mocking += "" if has_file else _INTO_THE_TEMPLATE
        mocked = finding_id(runtime, in_code[0].id)
        findings = [
            f.model_copy(update={"fix": mocking}) if f.id == mocked else f for f in findings
        ]
    elif in_code:
        verdict = "cannot-run"
    findings = [each.model_copy(update={"fix": fix or each.fix}) for each in findings]
    message = f"{findings[0].message} As a result, the job failed."
    findings[0] = findings[0].model_copy(update={"message": message})
    return Judgement(verdict, findings), [each.id for each in found]


def _obstructed(
    runtime: Runtime, failed: Attempt, obstacles: Sequence[Judgement]
) -> tuple[Judgement, list[str]]:
    """The program will be another once a known obstacle is gone, so nothing is searched for."""
    fix = " ".join(f"Follow the fix for {f.id}." for each in obstacles for f in each.findings)
    findings = [
        each.model_copy(update={"message": f"{each.message} The job then failed.", "fix": fix})
        for each in findings_of(runtime, _likeliest(runtime, failed), "error")
    ]
    verdict = worst(each.verdict for each in obstacles)
    return Judgement(verdict, findings), [each.id for each in failed.refusals]


def _likeliest(runtime: Runtime, failed: Attempt) -> list[Refusal]:
    return [r for r in suspects(runtime, failed.refusals)[:1] if not is_harmless(runtime, r)]


def _suspected(runtime: Runtime, failed: Attempt) -> tuple[Judgement, list[str]]:
    """After a single trial, on files that the recording may have changed."""
    finding = Finding(
        id=VerdictId.FAILED,
        message="The one trial failed. That may be from a refusal, from chance, or from what "
        "the run before it did to your files.",
        fix="Look at its last output. To find the cause, check it on a throw-away copy.",
    )
    findings = [finding, *findings_of(runtime, _likeliest(runtime, failed), "warning")]
    return Judgement("unsure", findings), [each.id for each in failed.refusals]


def unexplained(where: str, verdict: Verdict) -> Judgement:
    finding = Finding(
        id=VerdictId.FAILED,
        severity="warning" if verdict == "unsure" else "error",
        message=f"It works natively, but failed {where}. enclavelab did not find the cause.",
        fix="Look at its last output. Check that the configuration has the files, arguments and "
        "variables that it needs, and that the job succeeds every time natively.",
    )
    return Judgement(verdict, [finding])


def done_without(finding: Finding, verdict: Verdict) -> Judgement:
    """Of the files that a job read natively, and that its configuration keeps from it."""
    names = first_few([each.name for each in finding.evidence])
    message = (
        f"It used {names} natively, which the enclave could not open. The job still succeeded, but "
        "it may have left something out."
    )
    fix = "If the program needs that, run configure again with --force."
    update = {"severity": "warning", "message": message, "fix": fix}
    return Judgement(verdict, [finding.model_copy(update=update)])


def risks(
    runtime: Runtime,
    known: Sequence[Known],
    attempts: Attempts,
    tried: Attempt,
    real: Attempt | None,
) -> Iterator[Judgement]:
    """Of a job that succeeded. A run with the real runtime settles only the hidden refusals."""
    hidden = [
        each
        for each in tried.refusals
        if words_for(runtime, each.id).grade == "hidden" or not (each.imitated or real)
        if not (tolerates(runtime, known, each) or is_harmless(runtime, each))
    ]
    if hidden:
        yield Judgement("runs" if real else "unsure", findings_of(runtime, hidden, "warning"))
    if (real or tried).complains:
        finding = Finding(
            id=VerdictId.NEW_ERRORS,
            message="It succeeds, but prints errors that "
            + ("may come from a refusal." if in_place() else "it does not print natively."),
            fix="Read its last output, to see whether it left out something that you need.",
        )
        # A server's load has shown that it serves, but a batch job may have skipped a step.
        yield Judgement("runs" if attempts.job.load else "unsure", [finding])
        return
    felt = [each.id for each in suspects(runtime, tried.refusals) if not is_harmless(runtime, each)]
    if real and attempts.fell_silent(real):
        message = "It exits with 0, but prints nothing of what it prints natively."
    elif (felt or real) and attempts.prints_otherwise(real or tried):
        natively = "the native run's" if in_place() else "that of two native runs, which agree"
        message = f"It succeeds, but its standard output differs from {natively}."
    else:
        return
    if felt:
        message += f" It may have taken another path after a refusal: {first_few(felt, 5)}."
    fix = "Compare its output with a native run's, to see whether the result is still right."
    yield Judgement("unsure", [Finding(id=VerdictId.OUTPUT_DIFFERS, message=message, fix=fix)])


def survived(
    runtime: Runtime, tried: Attempt, blamed: Collection[str], named: Collection[str]
) -> list[Refusal]:
    """The most telling first. Those that are `named` in a finding are left out."""
    return [
        each
        for each in suspects(runtime, tried.refusals)
        if each.id not in blamed
        and each.id != _OUTSIDE
        and (each.id.startswith(SYSCALL) or finding_id(runtime, each.id) not in named)
    ]


def outside_socket(runtime: Runtime, job: Job, seconds: float) -> Judgement | None:
    """A job that needs another program's socket fails on a copy, just as it would in an enclave.

    So the socket is blamed although the job was never seen to succeed.
    """
    if not runtime.trial_rules or in_place():
        return None
    with suppress(EnclavelabError):
        tried = Attempts(job, runtime.trial_rules, Configured(), seconds, no_progress).trial()
        last = suspects(runtime, tried.refusals)[:1]
        if tried.failure and last and last[0].id == _OUTSIDE:
            return Judgement("needs-changes", findings_of(runtime, last, "error"))
    return None


def _mocking(
    runtime: Runtime, attempts: Attempts, found: Sequence[Refusal], in_code: Sequence[Refusal]
) -> str | None:
    """The fix, if the job succeeds once these syscalls do nothing."""
    if not all(words_for(runtime, each.id).mock for each in in_code):
        return None
    names = [each.syscall for each in in_code]
    if not (words := runtime.mocking(names)):
        return None
    others = [each.id for each in found if each not in in_code]
    if attempts.trial(others, names).failure:
        return None
    return f"Set {words}, so that the call does nothing. The trial succeeded with that."
