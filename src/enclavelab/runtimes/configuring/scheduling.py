"""The `mn` settings, as SCONE and SGX-LKL take them."""

from enclavelab.core.units import counted
from enclavelab.platforms import Settings
from enclavelab.profiles.sizing import hardware_threads
from enclavelab.results.configuration import Value
from enclavelab.runtimes.configuring.demand import value


def enclave_threads(key: str, settings: Settings, workers: int) -> Value:
    if chosen := int(settings.values["ethreads"]):
        return value(key, chosen, "The setting ethreads.")
    cpus = hardware_threads(settings)
    return value(
        key,
        min(workers, cpus),
        f"One for each of the program's threads ({workers}), "
        f"up to the target's {counted(cpus, 'processor')}.",
    )


def syscall_threads(key: str, settings: Settings, otherwise: int, reason: str) -> Value:
    if chosen := int(settings.values["sthreads"]):
        return value(key, chosen, "The setting sthreads.")
    return value(key, otherwise, reason)


def knob(key: str, settings: Settings, name: str, default: int) -> Value:
    """The setting `name` if the user gave it, and otherwise the runtime's `default`."""
    if name in settings.overridden:
        return value(key, round(settings.values[name]), f"The setting {name}.")
    return value(key, default, f"The runtime's default; the setting {name} changes it.")
