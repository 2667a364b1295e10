"""Leaving out of a search the parameters that would change nothing, and insecure values."""

from collections.abc import Mapping
from contextlib import suppress

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.jobs.fields import Value, as_text
from enclavelab.jobs.parameters import Parameter
from enclavelab.jobs.settings import job_settings, setters
from enclavelab.measure.backends.registry import backend_class
from enclavelab.platforms import SettingOptions, Settings
from enclavelab.platforms.catalog import specs
from enclavelab.platforms.resolve import read_overrides
from enclavelab.runtimes.interface import INSECURE_CALLINGS, UNCHECKED
from enclavelab.runtimes.registry import risks_of_key, runtime_for
from enclavelab.tuning.search.space import dimension

_READ_BY_ALL = ("cores", "smt")
ALLOW = "--allow-insecure, or allow_insecure = true under [tune]"


def searchable(
    job: Job, on: str, options: SettingOptions, allow_insecure: bool
) -> tuple[Job, list[str], list[str]]:
    """The job less what is idle or insecure, a sentence for each, and those on the insecure."""
    job, notes = without_idle_parameters(job, on, options)
    secure, insecure = (job, []) if allow_insecure else without_insecure_values(job, options)
    if not insecure:
        return job, notes, []
    secure, idle = without_idle_parameters(secure, on, options, strict=False)
    if not any(parameter.varies for parameter in secure.parameters.values()):
        raise BadInput(f"Nothing secure is left to tune. {' '.join(insecure)}", f"Add {ALLOW}.")
    return secure, [*notes, *idle, *insecure, f"To search insecure values, add {ALLOW}."], insecure


def without_idle_parameters(
    job: Job, on: str, options: SettingOptions, strict: bool = True
) -> tuple[Job, list[str]]:
    """The job with those of a ready space held still, and a sentence for each.

    If `strict`, raises BadInput for one that the user wrote, and if no parameter is left.
    """
    used, callings = job.names_used(), _callings(job, options)
    parameters, notes = dict(job.parameters), []
    for name, parameter in job.parameters.items():
        if not parameter.varies or name in used or parameter.env:
            continue
        if idle := _why_idle(name, parameter, on, callings):
            why, fix = idle
            if strict and not job.is_ready_made(name):
                raise BadInput(f"The parameter '{name}' would change nothing: {why}.", fix)
            parameters[name] = parameter.held()
            notes.append(f"{name} is not tuned: {why}.")
            last = BadInput(f"No parameter would change anything. {notes[-1]}", fix)
    if strict and notes and not any(parameter.varies for parameter in parameters.values()):
        raise last
    return job.model_copy(update={"parameters": parameters}), notes


def _callings(job: Job, options: SettingOptions) -> set[str]:
    parameter = job.parameters.get(setters(job).get("calling", ""))
    if parameter and parameter.varies and options.calling is None:
        texts = [*(parameter.true or ()), *(parameter.false or ()), *(parameter.choices or ())]
        return set(map(as_text, texts))
    settings = job_settings(job, options)
    return {settings.calling} if settings.technology.has_enclave else set()


def _why_idle(
    name: str, parameter: Parameter, on: str, callings: set[str]
) -> tuple[str, str] | None:
    backend, idle = backend_class(on), None
    if parameter.key:
        if backend.uses_configuration and not parameter.key.startswith(backend.keys_ignored):
            return None
        idle = f"{on} ignores the key {parameter.key}", "Tune --on a runtime that reads it."
    if parameter.setting:
        setting = SettingOptions.canonical(parameter.setting)
        read = backend.settings_read if backend.uses_settings else ()
        modes = specs()[setting].modes if setting in specs() else []
        if read is not None and setting not in (*read, *_READ_BY_ALL):
            return f"{on} ignores the setting {setting}", "Use --on emulator, or remove it."
        if modes and not callings:
            return f"a VM ignores the setting {setting}", "Remove it."
        # A runtime with no choice of calling mode has its own.
        if modes and (read is None or "calling" in read) and not callings.intersection(modes):
            mode = " or ".join(sorted(callings))
            return f"{mode} calls ignore the setting {setting}", f"Use --calling {modes[0]}."
        return None
    fix = f"Write {{{name}}} in a command or a template, or give it 'env', 'setting' or 'key'."
    if SettingOptions.knows(name):
        fix = f'To vary the setting of that name, add setting = "{name}" to it.'
    return idle or ("nothing uses it", fix)


def without_insecure_values(
    job: Job, options: SettingOptions | None = None
) -> tuple[Job, list[str]]:
    """The job with no value that is less secure than its default, and a sentence for each."""
    usual = _usual_risks(job, options or SettingOptions())
    parameters, notes = dict(job.parameters), []
    for name, parameter in job.parameters.items():
        if not (parameter.varies and parameter.places):
            continue
        values, accepted = dimension(name, parameter).values, _risks(parameter, parameter.value)
        added = {value: _risks(parameter, value) - accepted - usual for value in values}
        if left_out := [value for value in values if added[value]]:
            kept = tuple(value for value in values if not added[value])
            parameters[name] = parameter.held().model_copy(update={"choices": kept})
            risks = " and ".join(sorted(set().union(*added.values())))
            which = f"{name} = {as_text(left_out[0])}" + " and others" * (len(left_out) > 1)
            notes.append(f"Left out as insecure: {which} ({risks}).")
    return job.model_copy(update={"parameters": parameters}), notes


def _usual_risks(job: Job, options: SettingOptions) -> set[str]:
    """Those of the mode in which the runtime always calls, unless the runtime may vary."""
    deciding = (by for name, by in setters(job).items() if name in ("runtime", "platform"))
    if any(job.parameters[by].varies for by in deciding):
        return set()
    return set(_calling_risks(runtime_for(job_settings(job, options)).always_calls))


def _calling_risks(calling: object) -> list[str]:
    return [risk.name for mode, risk in INSECURE_CALLINGS.items() if mode == calling]


def risks_of(job: Job, settings: Settings, keys: Mapping[str, Value]) -> list[str]:
    """What one configuration gives up, beyond what its runtime always does."""
    is_usual = settings.calling == runtime_for(settings).always_calls
    found = [] if is_usual else _calling_risks(settings.calling)
    found += [UNCHECKED] * (not settings.values["check_pointers"])
    for key, value in (job.parameter_variables() | dict(keys)).items():
        found += risks_of_key(key, value)
    return list(dict.fromkeys(found))


def _risks(parameter: Parameter, value: Value) -> set[str]:
    chosen = parameter.model_copy(update={"default": value})
    if not chosen.words:
        return set()
    given = chosen.text if chosen.is_switch else value
    found = {risk for key in (chosen.key, chosen.env) if key for risk in risks_of_key(key, given)}
    setting = SettingOptions.canonical(chosen.setting or "")
    if setting == "calling":
        found.update(_calling_risks(given))
    with suppress(BadInput):  # its trial says what is wrong with it
        if setting == "check_pointers" and not read_overrides({setting: given})[setting]:
            found.add(UNCHECKED)
    return found
