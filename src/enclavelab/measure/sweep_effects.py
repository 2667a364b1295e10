"""Why a swept setting or parameter would change nothing, so that its runs would differ by noise."""

from enclavelab.core.errors import BadInput
from enclavelab.jobs.parameters import Parameter
from enclavelab.platforms import SettingOptions, specs
from enclavelab.platforms.catalog import runtime_models
from enclavelab.runtimes.backend import Backend
from enclavelab.runtimes.registry import runtime_of_backend

_READ_BY_ALL = ("cores", "smt")
_Reason = tuple[str, str]


def why_no_effect(backend: Backend, name: str, parameter: Parameter | None) -> BadInput | None:
    """For a setting, or a parameter that no command names. None if it applies on this backend."""
    reasons: list[_Reason | None] = []
    if setting := parameter.setting if parameter else name:
        reasons.append(_of_setting(backend, SettingOptions.canonical(setting)))
    if parameter and parameter.key:
        reasons.append(_of_key(backend, parameter.key))
    if None in reasons or (parameter and parameter.env):
        return None
    fix = f"Write {{{name}}} in a command or a template, or give it 'env', 'setting' or 'key'."
    cause, fix = next(filter(None, reasons), ("nothing in the job uses it", fix))
    return BadInput(f"Sweeping {name} changes nothing on {backend.name}: {cause}.", fix)


def _of_setting(backend: Backend, setting: str) -> _Reason | None:
    if setting in _READ_BY_ALL:
        return None
    read, settings = backend.settings_read if backend.uses_settings else (), backend.settings
    if read is not None and setting not in read:
        return f"it ignores the setting {setting}", "Add --on emulator."
    runtime = runtime_of_backend(backend.name)
    if runtime and (key := runtime.key(setting)) in backend.options.configuration:
        return f"the key {key} takes its place", "Leave that key out."
    modes = spec.modes if (spec := specs().get(setting)) else []
    if modes and not settings.technology.has_enclave:
        return f"a VM ignores the setting {setting}", "Sweep another."
    # A runtime with no choice of calling mode has its own.
    if modes and (read is None or "calling" in read) and settings.calling not in modes:
        return (
            f"{settings.calling} calls ignore the setting {setting}",
            f"Add --calling {modes[0]}.",
        )
    if read is None and not settings.runtime_model.reads(setting):
        reader = next(name for name, model in runtime_models().items() if model.reads(setting))
        return f"the runtime {settings.runtime} ignores it", f"Use --runtime {reader}."
    return None


def _of_key(backend: Backend, key: str) -> _Reason | None:
    if not backend.uses_configuration:
        fix = "Add a real runtime, such as --on gramine-direct once Gramine is installed."
        return "only a real runtime reads keys", fix
    if key.startswith(backend.keys_ignored):
        return f"it ignores the key {key}", "On a machine with SGX, add --on gramine-sgx."
    return None
