"""From a file and profiles to a review."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import this_machine
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.predict.prediction import PricedTarget, opened, prediction_for
from enclavelab.profiles import Profile
from enclavelab.results.finding import Finding, Severity
from enclavelab.results.review import Memory, Review
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.registry import runtime_of_file
from enclavelab.runtimes.subject import Subject

# A runtime's own rules judge the sizes, and from all the profiles together.
_ABOUT_SIZES = ("large-reservation", "malloc-arenas", "thread-slots")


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
    cannot be parsed raises `BadInput`.
    """
    reader, settings = runtime_of_file(path, runtime), settings or resolve_settings()
    used = [profile for profile in map(opened, profiles) if profile.processes]
    subject = Subject(reader.read(path, variables), used, settings, host_bytes)
    findings = list(reader.review(subject))
    if not used:
        subject.unchecked.append("Whether it suits the program: give --profile FILE, or a job.")
    elif reader.finding_keys:
        # Of those with one id, a finding that breaks the program is kept, or else the last.
        predicted = sorted(_predicted(subject, reader), key=lambda finding: finding.breaks)
        findings += {finding.id: finding for finding in predicted}.values()
    findings += subject.file.problems
    findings.sort(key=lambda each: (get_args(Severity).index(each.severity), each.line or 0))
    return Review(
        machine=used[0].run.machine if used else this_machine(),
        settings=settings,
        file=str(path),
        runtime=reader.name,
        commands=[profile.run.command for profile in used],
        memory=_memory(subject) if used else None,
        findings=findings,
        unchecked=list(dict.fromkeys(subject.unchecked)),
    )


def _predicted(subject: Subject, runtime: Runtime) -> Iterator[Finding]:
    """What would break the program under the file, and the costs that one of its keys bears on."""
    file, keys = subject.file, runtime.finding_keys
    if any(problem.breaks for problem in file.problems):
        subject.unchecked.append(
            f"Paging and other costs, until {runtime.title} would take the manifest."
        )
        return
    yield from subject.paging(keys.get("epc-paging", ""))
    judged = (*_ABOUT_SIZES, "fork") if file.forbids_children else _ABOUT_SIZES
    for profile in subject.profiles:
        try:
            settings, notes = runtime.with_file(subject.settings, file)
            findings = prediction_for(profile, PricedTarget(settings, file, notes)).findings
        except BadInput as error:
            why = f"Paging and other costs, for want of a prediction: {error.cause}"
            subject.unchecked.append(why)
            continue
        for found in findings:
            if found.id in judged or not (found.breaks or found.id in keys):
                continue
            # Of the costs, only EDMM is one that the file alone can remove for free.
            severity: Severity = "warning" if found.id == "edmm-churn" and found.options else "note"
            severity = "error" if found.breaks else severity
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
