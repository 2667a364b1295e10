"""The enclave that a process needs. The cost model has the rule, and this gives it the bytes."""

from dataclasses import dataclass

from enclavelab import _native
from enclavelab.core.units import KIB, MIB
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing.arenas import Arenas, malloc_arenas
from enclavelab.profiles.sizing.mappings import is_arena, is_default_stack, is_stack
from enclavelab.profiles.sizing.threads import (
    ThreadNeed,
    hardware_threads,
    peak_threads,
    thread_need,
    threads_per_cpu,
)
from enclavelab.profiles.summary import Mapping, ProcessUse

SLOT_BYTES = 360 * KIB
# The cost model's allowance for the runtime has room for these, and for the first thread's stack.
SLOTS_ALLOWED_FOR = 64


@dataclass(frozen=True)
class Enclave:
    needed_bytes: int
    """What is mapped, and the runtime's own memory."""
    bytes: int
    """That, rounded up as the runtime demands; or `enclave_bytes`, if it is set."""
    build_seconds: float


@dataclass(frozen=True)
class MemoryNeed:
    """Of the process that needs the most, since one manifest serves them all."""

    threads: ThreadNeed
    arenas: Arenas
    mapped_bytes: int
    """On the target, with the runtime's stacks in the place of Linux's."""
    least: Enclave
    """The smallest enclave that holds that."""
    enclave: Enclave
    """The one to ask for: the one that a prediction prices, unless the target needs more."""


def enclave_for(mapped_bytes: int, settings: Settings) -> Enclave:
    """The enclave that the cost model gives a process that maps this much."""
    needed, size, build_ns = _native.plan_enclave(settings.model(), max(mapped_bytes, 0))
    return Enclave(needed, size, build_ns / 1e9)


def manifest_size(size: int) -> str:
    """'512M' or '2G', rounded up, as Gramine's manifest and `--set` both take it."""
    mebibytes = -(-size // MIB)
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"


def memory_need(
    profile: Profile,
    settings: Settings,
    *,
    per_cpu: float | None = None,
    single_arena: bool = False,
) -> MemoryNeed:
    """On the target of `settings`. `single_arena` is with `MALLOC_ARENA_MAX=1`.

    `per_cpu` is as for `thread_need`.
    """
    cpus = hardware_threads(settings)
    if per_cpu is None:
        per_cpu = threads_per_cpu([profile])
    # A process that started no thread has only what it mapped, or inherited from one that did.
    candidates = [process for process in profile.processes if peak_threads(process) > 1]
    alone = [process for process in profile.processes if peak_threads(process) <= 1]
    candidates += sorted(alone, key=lambda process: -_own_bytes(profile, process))[:1]
    needs, priced = [], 0
    for process in candidates:
        threads = thread_need(profile, cpus, per_cpu=per_cpu, process=process)
        arenas = malloc_arenas(profile, threads, cpus)
        kept = arenas.used_bytes if single_arena else arenas.target_bytes
        others = _own_bytes(profile, process) - arenas.mapped_bytes
        needs.append((others + kept + _stack_change(threads, settings), threads, arenas))
        priced = max(priced, others + min(kept, arenas.mapped_bytes))
    mapped, threads, arenas = max(needs, key=lambda need: need[0])
    if not single_arena:
        priced = profile.sizing.peak_mapped_bytes
    least, enclave = enclave_for(mapped, settings), enclave_for(max(mapped, priced), settings)
    return MemoryNeed(threads, arenas, mapped, least, enclave)


def largest_reservation(profile: Profile) -> tuple[ProcessUse, Mapping] | None:
    """The mapping, or equal mappings, that take the most of the largest process.

    Malloc arenas and thread stacks are left out, since each has a setting of its own.
    """
    if not profile.processes:
        return None
    process = max(profile.processes, key=lambda process: process.peak_mapped_bytes)
    threaded = peak_threads(process) > 1
    others = [m for m in process.mappings if not (threaded and (is_arena(m) or is_stack(m)))]
    largest = max(others, key=lambda mapping: mapping.bytes * mapping.count, default=None)
    return (process, largest) if largest else None


def _own_bytes(profile: Profile, process: ProcessUse) -> int:
    """Its peak, apart from the arenas and stacks of its parent's threads, which count there."""
    inherited = 0
    if process.parent is not None and peak_threads(process) <= 1:
        parent = profile.processes[process.parent]
        if peak_threads(parent) > 1:
            of_threads = (m for m in process.mappings if is_arena(m) or is_stack(m))
            inherited = sum(mapping.bytes * mapping.count for mapping in of_threads)
    return process.peak_mapped_bytes - inherited


def _stack_change(threads: ThreadNeed, settings: Settings) -> int:
    """What the target's stacks and thread slots take beyond the recorded stacks."""
    stack_bytes = int(settings.values["stack_bytes"])
    stacks = [m for m in threads.process.mappings if is_stack(m) and threads.recorded > 1]
    resized = sum((stack_bytes - m.bytes) * m.count for m in stacks if is_default_stack(m))
    each = max((m.bytes for m in stacks if not is_default_stack(m)), default=stack_bytes)
    slots = max(threads.slots - SLOTS_ALLOWED_FOR, 0)
    return resized + (threads.threads - threads.recorded) * each + slots * SLOT_BYTES
