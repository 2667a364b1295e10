"""What the findings about memory, threads and processes share."""

from enclavelab import _native
from enclavelab.platforms import Settings
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.sizing import (
    PlannedEnclave,
    enclave_for,
    manifest_size,
    mapped_bytes,
    memory_need,
    priced_bytes,
)
from enclavelab.results import Gain


def size_setting(context: Context, size: int | None = None) -> str:
    """The words after 'set' that give the enclave this size, or else one that is enough."""
    size = size or enough_bytes(context)
    return context.runtime.assignment("enclave_bytes", size) or f"its size to {manifest_size(size)}"


def unsized(settings: Settings) -> Settings:
    """With the enclave's size left to the cost model."""
    return Change({"enclave_bytes": "0"}).apply(settings)


def priced_enclave(context: Context) -> PlannedEnclave:
    return enclave_for(priced_bytes(context.profile, context.settings), context.settings)


def enough_bytes(context: Context) -> int:
    """The enclave's size to ask for on the target."""
    profile, settings = context.profile, unsized(context.settings)
    if context.manifest and (most := context.manifest.arena_max):
        return enclave_for(mapped_bytes(profile, settings, most), settings).bytes
    return planned_enclave(context).bytes


def planned_enclave(context: Context, *, single_arena: bool = False) -> PlannedEnclave:
    """Unless there is a manifest, it has room for the stacks that `configure` would choose."""
    profile, settings = context.profile, unsized(context.settings)
    need = memory_need(profile, settings, single_arena=single_arena)
    size = 0 if context.manifest else context.runtime.planned_bytes(settings, profile, single_arena)
    if size <= need.enclave.bytes:
        return need.enclave
    return enclave_for(need.mapped_bytes, Change({"enclave_bytes": str(size)}).apply(settings))


def loading_seconds(context: Context) -> float:
    """The start-up beyond the first enclave's build. A server's includes all before its load."""
    return max(context.bill.startup_ns / 1e9 - priced_enclave(context).build_seconds, 0)


def forks(context: Context) -> int:
    return sum(process.parent is not None for process in context.profile.processes)


def thread_starts(context: Context) -> int:
    """The threads started in the part of the run that the bill covers."""
    started = sum(max(process.threads_created - 1, 0) for process in context.profile.processes)
    return min(started, context.syscalls("clone", "clone3").calls)


def edmm_fix(context: Context) -> tuple[str, Change, Gain] | None:
    """The words after 'set' that turn EDMM on, if the runtime can and the run loses less by it."""
    values, words = context.values, context.runtime.assignment("edmm", True)
    if not words or values["edmm"] or not values["sgx2"]:
        return None
    change = Change({"edmm": "true"} | ({"preheat": "false"} if values["preheat"] else {}))
    gain = context.gain(change)
    if gain is None or gain.seconds + gain.startup_seconds <= 0:
        return None
    # A server starts once, and then serves for far longer than it was recorded.
    if context.enclave.window and context.matters(Gain(seconds=-gain.seconds)):
        return None
    return words, change, gain


def reserve_seconds(context: Context, size: int, *, lazy: bool) -> float:
    """What the enclave takes to map this much address space."""
    peak = context.profile.sizing.peak_mapped_bytes
    return _native.reserve_ns(context.settings.model(), peak, size, lazy) / 1e9


def shrinking(
    context: Context,
    after: PlannedEnclave,
    removed: int,
    mapping_seconds: float,
    *,
    at_most: bool = False,
) -> Gain:
    """The gain from a smaller enclave, without `removed` bytes that took this long to map."""
    added, before = context.added, priced_enclave(context)
    build = max(before.build_seconds - after.build_seconds, 0)
    in_mappings = min(mapping_seconds, max(added["allocation"] + added["edmm"], 0))
    rebuilt = forks(context) * build * context.model.enclave_per_process
    in_forks = min(rebuilt, added["fork"])
    before_load = mapping_seconds - in_mappings + rebuilt - in_forks
    # Each child that inherited them was also sent a copy.
    children = [
        process.peak_mapped_bytes
        for process in context.profile.processes
        if process.parent is not None
    ]
    inherited = sum(min(removed, size) for size in children if 2 * size >= removed)
    copying = max(added["fork"] - len(children) * before.build_seconds, 0)
    forking = in_forks + copying * inherited / max(sum(children), 1)
    return context.saving(
        in_mappings + forking,
        in_forks=forking,
        startup_seconds=build + min(before_load, loading_seconds(context)),
        memory_bytes=0 if context.values["edmm"] else max(before.bytes - after.bytes, 0),
        at_most=at_most,
    )
