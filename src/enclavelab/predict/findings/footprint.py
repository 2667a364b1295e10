"""What the findings about memory, threads and processes share."""

from enclavelab import _native
from enclavelab.platforms import Settings
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.sizing import PlannedEnclave, enclave_for, manifest_size, memory_need
from enclavelab.profiles.summary import ProcessUse
from enclavelab.results import Gain
from enclavelab.runtimes.gramine.manifest.settings import mapped_bytes

EDMM_KEYS = "sgx.edmm_enable = true with sgx.use_exinfo = true"
"""Without the second, Gramine ends the program when it touches a page that is added lazily."""
_EDMM_UNHEATED = Change({"edmm": "true", "preheat": "false"})
_SIZE_KEYS = {
    "gramine": 'sgx.enclave_size = "{text}"',
    "scone": "SCONE_HEAP={text}",
    "sdk-port": "HeapMaxSize to {size:#x} in Enclave.config.xml",
}


def program(context: Context, process: ProcessUse) -> str:
    return context.path(process.executable) or context.profile.run.executable


def size_setting(context: Context, size: int) -> str:
    """The words after 'set' that give the runtime in use an enclave of this size."""
    return _SIZE_KEYS[context.settings.runtime].format(text=manifest_size(size), size=size)


def unsized(settings: Settings) -> Settings:
    """With the enclave's size left to the cost model."""
    return Change({"enclave_bytes": "0"}).apply(settings)


def priced_enclave(context: Context) -> PlannedEnclave:
    return enclave_for(context.profile.sizing.peak_mapped_bytes, context.settings)


def enough_bytes(context: Context) -> int:
    """The enclave's size to ask for on the target."""
    settings = unsized(context.settings)
    if context.arena_max:
        return enclave_for(
            mapped_bytes(context.profile, settings, context.arena_max), settings
        ).bytes
    return memory_need(context.profile, settings).enclave.bytes


def loading_seconds(context: Context) -> float:
    """The start-up beyond the first enclave's build. A server's includes all before its load."""
    return max(context.bill.startup_ns / 1e9 - priced_enclave(context).build_seconds, 0)


def forks(context: Context) -> int:
    return sum(process.parent is not None for process in context.profile.processes)


def thread_starts(context: Context) -> int:
    """The threads started in the part of the run that the bill covers."""
    started = sum(max(process.threads_created - 1, 0) for process in context.profile.processes)
    return min(started, context.syscalls("clone", "clone3").calls)


def edmm_change(context: Context) -> Change:
    return _EDMM_UNHEATED if context.settings.values["preheat"] else Change({"edmm": "true"})


def edmm_gain(context: Context) -> Gain | None:
    """The gain from turning EDMM on, if the runtime can, and the run then loses less than it."""
    values = context.settings.values
    if not context.gramine or values["edmm"] or not values["sgx2"]:
        return None
    gain = context.gain(edmm_change(context))
    if gain is None or gain.seconds + gain.startup_seconds <= 0:
        return None
    # A server starts once, and then serves for far longer than it was recorded.
    if context.enclave.window and context.matters(Gain(seconds=-gain.seconds)):
        return None
    return gain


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
    in_forks = min(forks(context) * build, added["fork"])
    before_load = mapping_seconds - in_mappings + forks(context) * build - in_forks
    # Each child that inherited them was also sent a copy.
    children = [
        process.peak_mapped_bytes
        for process in context.profile.processes
        if process.parent is not None
    ]
    inherited = sum(min(removed, size) for size in children if 2 * size >= removed)
    copying = max(added["fork"] - len(children) * before.build_seconds, 0)
    return context.saving(
        in_mappings + in_forks + copying * inherited / max(sum(children), 1),
        startup_seconds=build + min(before_load, loading_seconds(context)),
        memory_bytes=0 if context.settings.values["edmm"] else max(before.bytes - after.bytes, 0),
        at_most=at_most,
    )
