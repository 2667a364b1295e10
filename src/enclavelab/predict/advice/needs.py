"""The enclaves that a candidate needs in order to run."""

from dataclasses import dataclass

from enclavelab.platforms import Settings
from enclavelab.predict.advice.replayer import Replayer
from enclavelab.predict.findings.footprint import unsized
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.sizing import (
    MOST_SLOTS,
    enclave_for,
    hardware_threads,
    memory_need,
    recorded_cpus,
)


@dataclass(frozen=True)
class Needs:
    enclaves: int
    enclave_bytes: int | None = None
    """Of each. None where it need not be set: with EDMM, or in a VM."""
    thread_slots: int | None = None
    memory_bytes: int = 0
    """Of EPC, RAM and swap, for all of them."""
    grown: bool = False
    """The enclave is larger than the one that the replay priced."""
    added_startup_seconds: float = 0


def needs(replayer: Replayer, settings: Settings, added: int) -> Needs:
    """With `added` more workers than were recorded, which may be negative."""
    profile = replayer.profile
    if settings.runtime == "vm" or not profile.processes:
        return Needs(enclaves=0)
    forks, threads = (added, 0) if replayer.in_processes else (0, max(added, 0))
    enclaves = max(profile.sizing.peak_processes + forks, 1)
    # `memory_need` adds threads for each processor beyond those of the recording.
    further = max(hardware_threads(settings) - recorded_cpus(profile), 1)
    machine = with_values(unsized(settings), cores=recorded_cpus(profile) + further, smt=1)
    per_cpu = max(threads - 0.5, 0) / further  # it rounds up
    need = memory_need(profile, machine, per_cpu=per_cpu)
    priced = enclave_for(profile.sizing.peak_mapped_bytes, settings)
    if settings.values["edmm"]:
        return Needs(
            enclaves,
            memory_bytes=enclaves
            * enclave_for(profile.sizing.working_set_bytes, settings).needed_bytes,
            added_startup_seconds=max(forks, 0) * priced.build_seconds,
        )
    each = max(priced, need.enclave, key=lambda enclave: enclave.bytes)
    longer = (each.build_seconds - priced.build_seconds) * profile.sizing.peak_processes
    return Needs(
        enclaves,
        each.bytes,
        None if settings.runtime == "scone" else min(need.threads.slots, MOST_SLOTS),
        enclaves * each.bytes,
        each.bytes > priced.bytes,
        longer + max(forks, 0) * each.build_seconds,
    )
