"""The values that give up a protection, which a search takes only if it is allowed to."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.jobs.fields import Value, as_text, spelled
from enclavelab.jobs.parameters import Parameter
from enclavelab.platforms import SettingOptions, Settings
from enclavelab.platforms.resolve import read_overrides
from enclavelab.tuning.dimensions import dimension

ALLOW = "--allow-insecure, or allow_insecure = true under [tune]"
_EXITLESS, _UNCHECKED, _DEBUG = "exitless calls", "unchecked pointers", "a debug enclave"
_WHEN_ON = {
    "sgx.insecure__rpc_thread_num": _EXITLESS,
    "sgx.debug": _DEBUG,
    "metadata.debuggable": _DEBUG,
    "sgx.allowed_files": "files that the host can change",
    "SCONE_ALLOW_DLOPEN": "libraries loaded after the start",
}
_WHEN_OFF = {"libos.check_invalid_pointers": _UNCHECKED, "DisableDebug": _DEBUG}
_UNLESS_ONE_OF = {
    "sgx.file_check_policy": (("strict",), "files that the host can supply"),
    "loader.log_level": (("none", "error"), "a log that tells the host secrets"),
    "SCONE_MODE": (("hw",), "a run without an enclave"),
}


def without_insecure_values(job: Job) -> tuple[Job, list[str]]:
    """The job with no value that is less secure than its default, and a sentence for each."""
    parameters, notes = dict(job.parameters), []
    for name, parameter in job.parameters.items():
        if not (parameter.varies and parameter.places):
            continue
        values, accepted = dimension(name, parameter).values, _risks(parameter, parameter.value)
        added = {value: _risks(parameter, value) - accepted for value in values}
        if left_out := [value for value in values if added[value]]:
            kept = tuple(value for value in values if not added[value])
            parameters[name] = parameter.held().model_copy(update={"choices": kept})
            risks = " and ".join(sorted(set().union(*added.values())))
            which = f"{name} = {as_text(left_out[0])}" + " and others" * (len(left_out) > 1)
            notes.append(f"Left out as insecure: {which} ({risks}).")
    return job.model_copy(update={"parameters": parameters}), notes


def risks_of(job: Job, settings: Settings, keys: Mapping[str, Value]) -> list[str]:
    """What one configuration gives up."""
    found = [_EXITLESS] * (settings.calling == "exitless")
    found += [_UNCHECKED] * (not settings.values["check_pointers"])
    for key, value in (job.parameter_variables() | dict(keys)).items():
        found += _key_risks(key, value)
    return list(dict.fromkeys(found))


def _risks(parameter: Parameter, value: Value) -> set[str]:
    chosen = parameter.model_copy(update={"default": value})
    if not chosen.words:
        return set()
    given = chosen.text if chosen.is_switch else value
    found = {risk for key in (chosen.key, chosen.env) if key for risk in _key_risks(key, given)}
    setting = SettingOptions.canonical(chosen.setting or "")
    if (setting, given) == ("calling", "exitless"):
        found.add(_EXITLESS)
    with suppress(BadInput):  # its trial says what is wrong with it
        if setting == "check_pointers" and not read_overrides({setting: given})[setting]:
            found.add(_UNCHECKED)
    return found


def _key_risks(key: str, given: object) -> Iterator[str]:
    value = spelled(given)
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _key_risks(f"{key}.{inner}", each)
    elif key in _WHEN_OFF:
        yield from [_WHEN_OFF[key]] * (not value)
    elif key in _UNLESS_ONE_OF:
        safe, risk = _UNLESS_ONE_OF[key]
        yield from [risk] * (str(value).lower() not in safe)
    elif value and (key in _WHEN_ON or "insecure__" in key):
        yield _WHEN_ON.get(key, key)
    elif value and key.startswith("loader.env.LD_") and key.endswith(".passthrough"):
        yield "code that the host chooses"
