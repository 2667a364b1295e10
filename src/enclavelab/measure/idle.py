"""Why a swept setting or parameter would change nothing, so that its runs would differ by noise."""

from enclavelab.core.errors import BadInput
from enclavelab.jobs.parameters import Parameter
from enclavelab.platforms import Runtime, SettingOptions, specs
from enclavelab.runtimes.backend import Backend

_READ_BY_ALL = ("cores", "smt")
_RUNTIMES_OF: dict[str, tuple[Runtime, ...]] = {
    **dict.fromkeys(("check_pointers", "pointer_check_ns", "ocall_ns"), ("gramine",)),
    "sdk_ocall_ns": ("scone", "sdk-port"),
    "ecall_ns": ("sdk-port",),
    "vm_exit_ns": ("vm",),
}
"""The settings that the cost model reads for some runtimes only."""
_Reason = tuple[str, str]


def why_idle(backend: Backend, name: str, parameter: Parameter | None) -> BadInput | None:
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
    if backend.uses_configuration:
        from enclavelab.runtimes.gramine import RUNTIME

        if (key := RUNTIME.key(setting)) in backend.options.configuration:
            return f"the key {key} takes its place", "Leave that key out."
    modes = spec.modes if (spec := specs().get(setting)) else []
    # A runtime with no choice of calling mode has its own.
    if modes and (read is None or "calling" in read) and settings.calling not in modes:
        return (
            f"{settings.calling} calls ignore the setting {setting}",
            f"Add --calling {modes[0]}.",
        )
    runtimes = _RUNTIMES_OF.get(setting)
    if read is None and runtimes and settings.runtime not in runtimes:
        return f"the runtime {settings.runtime} ignores it", f"Use --runtime {runtimes[0]}."
    return None


def _of_key(backend: Backend, key: str) -> _Reason | None:
    if not backend.uses_configuration:
        return "only a real runtime reads keys", "Add a real runtime, such as --on gramine-direct."
    if key.startswith(backend.keys_ignored):
        return f"it ignores the key {key}", "Add one that reads it, such as --on gramine-sgx."
    return None
