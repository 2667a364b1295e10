"""From a file and profiles to a review.

Without a profile, a file with no error is `unsure`, since nothing is known of the program. A
profile cannot show whether the program would have done without a file. A shortage that arises only
if it runs more threads on the target's cores is a warning, never an error.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import this_machine
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.predict.prediction import PricedTarget, opened, prediction_for
from enclavelab.profiles import Profile
from enclavelab.results.finding import Finding, Severity
from enclavelab.results.review import Memory, Review
from enclavelab.results.verdict import Verdict, worst
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.judging import Judgement, combined, judge, verdict_fields
from enclavelab.runtimes.registry import runtime_of_file
from enclavelab.runtimes.subject import Subject

# As warnings, these say that the program may fail.
_DOUBTS = (
    *("thread-slots", "enclave-size", "malloc-arenas", "host-memory", "descriptors", "no-exinfo"),
    *("subprocesses", "hidden-by-tmpfs", "uncovered-system-files", "debug-build"),
)


def check(
    path: Path | str,
    profiles: Sequence[Profile | Path | str] = (),
    settings: Settings | None = None,
    runtime: str | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    host_bytes: int | None = None,
) -> Review:
    """Review a runtime's configuration file for the target of `settings`.

    `variables` are a template's, and `host_bytes` is the target's RAM and swap. Only a file that
    cannot be parsed raises `BadInput`. The result's `fails` says whether any finding is an error.
    """
    reader, settings = runtime_of_file(path, runtime), settings or resolve_settings()
    used = [profile for profile in map(opened, profiles) if profile.processes]
    subject = Subject(reader.read(path, variables), used, settings, host_bytes)
    findings = [
        *reader.file_errors(subject.file, subject.cwd, subject.root),
        *reader.review(subject),
    ]
    findings += (problem for problem in subject.file.problems if not problem.breaks)
    verdict: Verdict = "unsure"
    if not used:
        subject.unchecked.append("Whether it suits the program: give --profile FILE, or a job.")
    else:
        judged = judge(used, settings, reader, subject.file)
        costs = list(_costs(subject, reader)) if reader.finding_keys else []
        parts = (Judgement("runs", findings), judged, Judgement("runs", costs))
        verdict, findings = combined(parts)
    if any(finding.breaks for finding in findings):
        verdict = worst([verdict, "needs-changes"])
    elif any(finding.severity == "warning" and finding.id in _DOUBTS for finding in findings):
        verdict = worst([verdict, "unsure"])
    findings.sort(key=lambda each: (get_args(Severity).index(each.severity), each.line or 0))
    answer: dict[str, Any] = {"verdict": verdict, "verdict_for": reader.place}
    if used:
        answer = verdict_fields(verdict, reader, used[0], subject.file)
    if subject.file.release:
        answer["verdict_for"] = f"{reader.title} {subject.file.release}"
    return Review(
        **answer,
        machine=used[0].run.machine if used else this_machine(),
        settings=settings,
        file=str(path),
        runtime=reader.name,
        commands=[profile.run.command for profile in used],
        memory=_memory(subject) if used else None,
        findings=findings,
        unchecked=list(dict.fromkeys(subject.unchecked)),
    )


def _costs(subject: Subject, runtime: Runtime) -> Iterator[Finding]:
    """Those that one of the file's keys bears on."""
    file, keys = subject.file, runtime.finding_keys
    if any(problem.breaks for problem in file.problems):
        subject.unchecked.append(
            f"Paging and other costs, until {runtime.title} would take the manifest."
        )
        return
    yield from subject.paging(keys.get("epc-paging", ""))
    judged = {"fork"} if file.forbids_children else set()
    for profile in subject.profiles:
        try:
            settings, notes = runtime.with_file(subject.settings, file)
            findings = prediction_for(profile, PricedTarget(settings, file, notes)).findings
        except BadInput as error:
            why = f"Paging and other costs, for want of a prediction: {error.cause}"
            subject.unchecked.append(why)
            continue
        for found in findings:
            if found.id in judged or found.breaks or found.id not in keys:
                continue
            judged.add(found.id)
            # Of the costs, only EDMM is one that the file alone can remove for free.
            severity: Severity = "warning" if found.id == "edmm-churn" and found.options else "note"
            risk = f" That weakens security. {found.security}" if found.security else ""
            key, fix = keys.get(found.id, ""), found.fix + risk
            yield subject.remark(found.id, severity, key, found.message, fix, found.evidence)


def _memory(subject: Subject) -> Memory:
    return Memory(
        enclave_bytes=subject.file.enclave_bytes,
        peak_mapped_bytes=subject.most("peak_mapped_bytes"),
        working_set_bytes=max(profile.sizing.used_bytes for profile in subject.profiles),
        epc_bytes=int(subject.settings.values["epc_bytes"]),
    )
