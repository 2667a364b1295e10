"""From a file and profiles to a review."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import this_machine
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.platforms.catalog import specs
from enclavelab.profiles import Profile, open_profile
from enclavelab.profiles.replays import with_values
from enclavelab.results.finding import Finding, Severity
from enclavelab.results.review import Memory, Review
from enclavelab.runtimes.gramine.checking import costs as gramine_costs
from enclavelab.runtimes.gramine.checking import files as gramine_files
from enclavelab.runtimes.gramine.checking import locales as gramine_locales
from enclavelab.runtimes.gramine.checking import security as gramine_security
from enclavelab.runtimes.gramine.checking import sizes as gramine_sizes
from enclavelab.runtimes.gramine.checking import start as gramine_start
from enclavelab.runtimes.gramine.manifest.reading import Manifest, read_manifest
from enclavelab.runtimes.occlum import checking as occlum_limits
from enclavelab.runtimes.occlum.reading import read_occlum
from enclavelab.runtimes.reading.configuration import Unknown, dotted, leaves
from enclavelab.runtimes.subject import Subject


def runtime_of(path: Path | str, runtime: str | None = None) -> str:
    """Whose file it is: `runtime` if that is given, and otherwise by its name."""
    runtime = runtime or ("occlum" if Path(path).suffix.lower() == ".json" else "gramine")
    if runtime not in ("gramine", "occlum"):
        raise BadInput(f"--check cannot review files of {runtime}.", "It knows gramine and occlum.")
    return runtime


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
    runtime, settings = runtime_of(path, runtime), settings or resolve_settings()
    opened = [one if isinstance(one, Profile) else open_profile(one) for one in profiles]
    opened = [profile for profile in opened if profile.processes]
    if runtime == "gramine":
        manifest = read_manifest(path, variables)
        subject, size = Subject(manifest, opened, settings, host_bytes), manifest.enclave_bytes
        remarks = list(_of_gramine(subject, manifest))
    else:
        file = read_occlum(path)
        subject, size = Subject(file, opened, settings, host_bytes), file.size(file.user_space_key)
        remarks = list(occlum_limits.check_alone(subject, file))
        remarks += occlum_limits.check(subject, file) if opened else ()
    remarks += subject.file.problems
    remarks.sort(key=lambda remark: (get_args(Severity).index(remark.severity), remark.line or 0))
    if not opened:
        subject.unchecked.append("Whether it suits the program: give --profile FILE, or a job.")
    return Review(
        machine=opened[0].run.machine if opened else this_machine(),
        settings=subject.settings,
        file=str(path),
        runtime=runtime,
        commands=[profile.run.command for profile in opened],
        memory=_memory(subject, size) if opened else None,
        findings=remarks,
        unchecked=list(dict.fromkeys(subject.unchecked)),
    )


def _of_gramine(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    subject.unchecked += _unknowns(manifest)
    yield from gramine_security.check(subject, manifest)
    yield from gramine_sizes.check_alone(subject, manifest)
    if not subject.profiles:
        return
    # The file is what is reviewed, so its faults must not keep the sizes from being checked.
    given = {"enclave_bytes": manifest.enclave_bytes, "stack_bytes": manifest.stack_bytes}
    known = {
        name: min(max(value, specs()[name].min), specs()[name].max)
        for name, value in given.items()
        if value
    }
    sized = replace(subject, settings=with_values(subject.settings, **known))
    yield from gramine_sizes.check(sized, manifest)
    yield from gramine_start.check(subject, manifest)
    yield from gramine_files.check(subject, manifest)
    yield from gramine_locales.check(subject, manifest)
    if any(problem.breaks for problem in manifest.problems):
        subject.unchecked.append("Paging and other costs, until Gramine would take the manifest.")
    else:
        yield from gramine_costs.check(subject, manifest)


def _unknowns(manifest: Manifest) -> Iterator[str]:
    keys = dict.fromkeys(
        dotted(key).partition("[")[0]
        for key, value in leaves(manifest.table)
        if isinstance(value, Unknown) and "{{ gramine." not in value
    )
    keys |= dict.fromkeys(f"line {line}" for line in manifest.skipped_lines)
    if keys:
        defines = " ".join(f"-D {name}=VALUE" for name in manifest.missing_variables)
        yield (f"Unknown values in {', '.join(keys)}. Give {defines or 'the rendered manifest'}.")
    if manifest.environment_names:
        names = ", ".join(manifest.environment_names)
        yield f"Other values of {names}, which the template takes from the environment."


def _memory(subject: Subject, size: int | None) -> Memory:
    return Memory(
        enclave_bytes=size,
        peak_mapped_bytes=subject.most("peak_mapped_bytes"),
        working_set_bytes=max(profile.sizing.used_bytes for profile in subject.profiles),
        epc_bytes=int(subject.settings.values["epc_bytes"]),
    )
