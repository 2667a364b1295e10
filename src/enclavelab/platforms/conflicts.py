"""Refuses settings that no real machine or runtime would run."""

from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_size
from enclavelab.platforms.settings import Settings

ONLY_IN_ENCLAVES = ("epc_bytes", "enclave_bytes", "edmm", "preheat", "other_epc_bytes")


def check(settings: Settings) -> None:
    """Raise `BadInput` for the first conflict."""
    if settings.technology.has_enclave:
        _check_enclave(settings)
        _check_calling(settings)
    else:
        _check_vm(settings)


def _check_vm(settings: Settings) -> None:
    if settings.values["sgx"] and not settings.values["vm_exit_ns"]:
        raise BadInput(
            f"The platform {settings.platform} has no figures for a confidential VM.",
            "Use --platform sev-snp or --platform tdx, "
            "or give the cost of an exit with --set vm_exit_ns=TIME.",
        )
    if settings.calling != "exit":
        raise BadInput(
            f"A VM serves its own syscalls, so it has no {settings.calling} calls.",
            "Leave out --calling.",
        )
    for name in ONLY_IN_ENCLAVES:
        if name in settings.overridden and settings.values[name]:
            raise BadInput(f"{name} applies to other platforms, not to a VM.", "Leave it out.")


def _check_enclave(settings: Settings) -> None:
    values = settings.values
    if not values["sgx"]:
        raise BadInput(
            f"The runtime {settings.runtime} needs SGX, which {settings.platform} does not have.",
            "Use --runtime vm, or an SGX platform such as ice-lake.",
        )
    if values["edmm"] and not values["sgx2"]:
        raise BadInput(
            f"EDMM needs SGX2, which {settings.platform} does not have.",
            "Leave edmm off, or use a platform such as ice-lake.",
        )
    if values["edmm"] and values["preheat"]:
        raise BadInput("With EDMM there is no heap to preheat.", "Turn off edmm or preheat.")
    if values["other_epc_bytes"] >= values["epc_bytes"] > 0:
        raise BadInput(
            f"Other enclaves that keep {format_size(values['other_epc_bytes'])} in use leave no "
            f"room in an EPC of {format_size(values['epc_bytes'])}.",
            "Set other_epc_bytes below the EPC's size, or give a larger --epc.",
        )
    size = int(values["enclave_bytes"])
    runtime = settings.runtime_model
    if runtime.power_of_two_size and size.bit_count() > 1:
        raise BadInput(
            f"{runtime.title}'s enclave size must be a power of two, "
            f"and {format_size(size)} is not.",
            f"Use {format_size(1 << size.bit_length())}.",
        )


def _check_calling(settings: Settings) -> None:
    values, runtime = settings.values, settings.runtime_model
    if settings.calling == "exitless":
        if 0 < values["responders"] <= runtime.helper_threads:
            raise BadInput(
                f"One responder would hang {runtime.title}, "
                "whose own helper thread always blocks in one.",
                f"Use --set responders={runtime.helper_threads + 1} or more.",
            )
        if values["exitless_sleep_step_ns"] > values["exitless_sleep_max_ns"]:
            raise BadInput(
                "exitless_sleep_step_ns is longer than exitless_sleep_max_ns.",
                "Shorten the step, or raise the longest sleep.",
            )
    if settings.calling == "sse-software" and values["cores"] * values["smt"] < 2:
        raise BadInput(
            "sse-software gives a responder a core of its own, which leaves none for a worker.",
            "Use --cores 2 or more.",
        )
