"""From a file and profiles to a review."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from enclavelab.core.machine import this_machine
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.profiles import Profile, open_profile
from enclavelab.results.finding import Severity
from enclavelab.results.review import Memory, Review
from enclavelab.runtimes.registry import runtime_of_file
from enclavelab.runtimes.subject import Subject


def runtime_of(path: Path | str, runtime: str | None = None) -> str:
    """Whose file it is: `runtime` if that is given, and otherwise by its name."""
    return runtime_of_file(path, runtime).name


def check(
    path: Path | str,
    profiles: Sequence[Profile | Path | str] = (),
    settings: Settings | None = None,
    runtime: str | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    host_bytes: int | None = None,
) -> Review:
    """Review a Gramine manifest or an Occlum.json for the target of `settings`.

    `variables` are a template's, and `host_bytes` is the target's RAM and swap. Only a file that
    cannot be parsed raises `BadInput`.
    """
    reader, settings = runtime_of_file(path, runtime), settings or resolve_settings()
    opened = [one if isinstance(one, Profile) else open_profile(one) for one in profiles]
    opened = [profile for profile in opened if profile.processes]
    subject = Subject(reader.read(path, variables), opened, settings, host_bytes)
    remarks = [*reader.review(subject), *subject.file.problems]
    remarks.sort(key=lambda remark: (get_args(Severity).index(remark.severity), remark.line or 0))
    if not opened:
        subject.unchecked.append("Whether it suits the program: give --profile FILE, or a job.")
    return Review(
        machine=opened[0].run.machine if opened else this_machine(),
        settings=subject.settings,
        file=str(path),
        runtime=reader.name,
        commands=[profile.run.command for profile in opened],
        memory=_memory(subject, subject.file.enclave_bytes) if opened else None,
        findings=remarks,
        unchecked=list(dict.fromkeys(subject.unchecked)),
    )


def _memory(subject: Subject, size: int | None) -> Memory:
    return Memory(
        enclave_bytes=size,
        peak_mapped_bytes=subject.most("peak_mapped_bytes"),
        working_set_bytes=max(profile.sizing.used_bytes for profile in subject.profiles),
        epc_bytes=int(subject.settings.values["epc_bytes"]),
    )
