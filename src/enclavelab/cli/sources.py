"""The arguments of commands that work from a job or its profile, checked before anything runs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from enclavelab.cli import options
from enclavelab.cli.outputs import Outputs, announce_private_profile
from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.jobs import Job
    from enclavelab.platforms import SettingOptions, Settings
    from enclavelab.runtimes.gramine.manifest.reading import Manifest


def job_or_profile(
    job: Sequence[str] | None,
    profile: str | None,
    output: str | None,
    load: str | None,
    port: int | None,
    prepare: str | None,
    timeout: str | None,
    metric: Sequence[str] | None,
) -> "Job | str":
    """The job to record, or else the path of the profile."""
    from enclavelab.profiles import is_profile

    flags = given_flags(load=load, port=port, prepare=prepare, timeout=timeout, metric=metric)
    if profile is not None and (job or flags or output):
        extra = "a job" if job else flags[0][0] if flags else "-o"
        raise BadInput(
            f"--profile replays a finished recording, so it cannot go with {extra}.",
            "Leave out one of the two.",
        )
    if job and is_profile(job[0]):
        raise BadInput(f"{job[0]} is a profile, not a job.", f"Write --profile {job[0]}.")
    source = profile or options.job_from_arguments(job, load, port, prepare, timeout, metric)
    if output and not isinstance(source, str):
        announce_private_profile(source, output)
    return source


def settings_for(source: "Job | str | None", chosen: "SettingOptions") -> "Settings":
    """What the options chose, over what a job's parameters stand for."""
    from enclavelab.jobs import Job
    from enclavelab.jobs.settings import job_settings

    return job_settings(source, chosen) if isinstance(source, Job) else chosen.resolve()


def calling_given(source: "Job | str", chosen: "SettingOptions") -> bool:
    """Whether an option or the job chose the calling mode, which a manifest then cannot."""
    from enclavelab.jobs.settings import job_choices

    of_job = {} if isinstance(source, str) else job_choices(source, chosen)
    return chosen.calling is not None or "calling" in of_job


def manifest_from(path: str | None, define: Sequence[str] | None) -> "Manifest | None":
    """The Gramine manifest of --manifest and -D."""
    from enclavelab.runtimes.gramine.manifest.reading import read_manifest

    if define and path is None:
        raise BadInput("-D gives a manifest's variable a value.", "Add --manifest FILE.")
    return None if path is None else read_manifest(path, options.assignments("-D", define))


def check_json(json: str | None, *kept: str | None, what: str = "profile") -> None:
    """`Outputs.check`, for a command that has only --json."""
    Outputs(json, None).check(*kept, what=what)


def setting_flags(values: Mapping[str, object]) -> list[tuple[str, str]]:
    """The options that would give these settings."""
    from enclavelab.jobs.fields import as_text

    own = ("platform", "runtime", "calling", "cores", "epc")
    return [
        (f"--{name}", str(value)) if name in own else ("--set", f"{name}={as_text(value)}")
        for name, value in values.items()
    ]


def given_flags(**values: object) -> list[tuple[str, str]]:
    """The options that were given, as they would be typed again."""
    return [
        (f"--{name.replace('_', '-')}", str(value))
        for name, given in values.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None
    ]
