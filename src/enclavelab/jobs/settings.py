"""The settings and the runtime's keys that a job's parameters stand for."""

from collections.abc import Mapping

from enclavelab.core.errors import BadInput, nearest
from enclavelab.core.installation import manual_page
from enclavelab.jobs.fields import Value
from enclavelab.jobs.job import Job
from enclavelab.jobs.parameters import Parameter
from enclavelab.platforms import SettingOptions, Settings


def job_settings(
    job: Job, options: SettingOptions, changes: Mapping[str, Value] | None = None
) -> Settings:
    """`changes` come first, then what `options` gives, then the job's parameters."""
    if job.target.image:
        options.require_absolute_mounts()
    changed = set(map(options.canonical, changes or ()))
    kept = {name: value for name, value in job_choices(job, options).items() if name not in changed}
    return options.resolve(kept | dict(changes or {}))


def job_choices(job: Job, options: SettingOptions) -> dict[str, Value]:
    """The settings that the job decides, because `options` does not."""
    ours = {name: _value(job.parameters[by]) for name, by in setters(job).items()}
    if isinstance(platform := ours.get("platform"), str) and (job.folder / platform).is_file():
        ours["platform"] = str(job.folder / platform)
    return {name: value for name, value in ours.items() if name not in options.chosen()}


def default_settings(source: object) -> Settings:
    """For a function that was given no settings, and a job or something else."""
    options = SettingOptions()
    return job_settings(source, options) if isinstance(source, Job) else options.resolve()


def job_keys(job: Job, given: Mapping[str, Value] | None = None) -> dict[str, Value]:
    """The keys that were `given`, over those of the job's parameters."""
    ours = {p.key: _value(p) for p in job.parameters.values() if p.key and p.words}
    return ours | dict(given or {})


def setters(job: Job) -> dict[str, str]:
    """For each setting that a parameter stands for, the parameter's name."""
    found = {}
    for name, parameter in job.parameters.items():
        if parameter.setting is None:
            continue
        if not SettingOptions.knows(parameter.setting):
            match = nearest(parameter.setting, SettingOptions.names())
            raise BadInput(
                f"Parameter '{name}': there is no setting '{parameter.setting}'.",
                f"Did you mean '{match}'?"
                if match
                else f"{manual_page('docs/reference/settings.md')} lists them.",
            )
        if parameter.words:
            found[SettingOptions.canonical(parameter.setting)] = name
    return found


def refuse_overridden(
    job: Job, varied: list[str], options: SettingOptions, keys: Mapping[str, Value]
) -> None:
    """A parameter cannot be varied while the command line fixes what it stands for."""
    for name in varied:
        parameter = job.parameters[name]
        setting = options.canonical(parameter.setting or "")
        if setting in options.chosen() or parameter.key in keys:
            raise BadInput(
                f"The command line sets {setting if setting in options.chosen() else parameter.key}"
                f", which the parameter '{name}' varies.",
                f"Leave the option out, or give {name} a single value under [parameters].",
            )


def _value(parameter: Parameter) -> Value:
    return parameter.text if parameter.is_switch else parameter.value
