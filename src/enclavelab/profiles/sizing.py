"""How much memory and how many threads a recorded program needs on the target machine."""

import math
import mmap
from collections.abc import Sequence
from dataclasses import dataclass

from enclavelab import _native
from enclavelab.core.units import KIB, MIB, counted
from enclavelab.platforms import Settings, specs
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import Mapping, ProcessUse

ARENA_BYTES = 64 * MIB
_MAP_NORESERVE = 0x4000
_ARENA_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
# What glibc gives a thread under Linux's usual limit. The cost model draws the same line.
_DEFAULT_STACK_BYTES = 8 * MIB
_ARENAS_PER_CPU = 8

SLOT_BYTES = 360 * KIB
# The cost model's allowance for the runtime has room for these, and for the first thread's stack.
SLOTS_ALLOWED_FOR = 64
HELPER_THREADS = 3
"""Allowed for under any runtime. A library OS has one each for IPC, timers and a TLS handshake."""
# Handshake helpers overlap, and a thread's slot is freed a little after it has been joined.
_MARGIN_SHARE = 0.25
_LEAST_MARGIN = 4

_CPU_LISTS = ("/sys/devices/system/cpu/online", "/sys/devices/system/cpu/possible")
# glibc counts the processors when it has made this many arenas.
_ARENAS_BEFORE_COUNTING = 8
# With fewer processors, a fixed pool is too often a multiple of them by chance.
_CPUS_TO_TELL_MULTIPLES = 4
_MOST_PER_CPU = 4


def is_arena(mapping: Mapping) -> bool:
    """glibc asks for twice an arena's size, and gives back what is not aligned."""
    sized = mapping.bytes in (ARENA_BYTES, 2 * ARENA_BYTES)
    return sized and mapping.protection == 0 and mapping.flags == _ARENA_FLAGS


def is_stack(mapping: Mapping) -> bool:
    return bool(mapping.flags & mmap.MAP_STACK)


def is_default_stack(mapping: Mapping) -> bool:
    """One whose size the runtime will choose, since the program did not."""
    return is_stack(mapping) and mapping.bytes >= _DEFAULT_STACK_BYTES


def is_lazy(mapping: Mapping) -> bool:
    """With EDMM, its pages are added only when they are touched."""
    return bool(mapping.flags & _MAP_NORESERVE)


@dataclass(frozen=True)
class ThreadNeed:
    process: ProcessUse
    """The one with the most threads."""
    recorded: int
    threads: int
    """On the target: more than `recorded` if the pool follows the core count."""
    follows_cores: bool

    @property
    def slots(self) -> int:
        """With the runtime's helpers and a margin. It may exceed the runtime's limit."""
        margin = max(_LEAST_MARGIN, math.ceil(self.threads * _MARGIN_SHARE))
        return self.threads + HELPER_THREADS + margin

    def in_words(self, cpus: int) -> str:
        text = f"The program runs {counted(self.recorded, 'thread')} at once."
        if self.threads > self.recorded:
            text += (
                f" It asks for the core count, so it may run {self.threads:,} on the "
                f"target's {cpus:,} hardware threads."
            )
        return text


def hardware_threads(settings: Settings) -> int:
    """The processors that a program on the target would count."""
    return int(settings.values["cores"] * settings.values["smt"])


def recorded_cpus(profile: Profile) -> int:
    machine = profile.run.machine
    return machine.cores * max(machine.threads_per_core, 1)


def peak_threads(process: ProcessUse) -> int:
    """The most threads alive at once.

    Profiles of the first release leave out those that slept until killed, but hold their stacks.
    """
    stacks = sum(mapping.count for mapping in process.mappings if is_stack(mapping))
    return max(process.peak_threads, min(stacks + 1, process.threads_created))


def thread_need(
    profile: Profile,
    cpus: int,
    *,
    per_cpu: float | None = None,
    process: ProcessUse | None = None,
) -> ThreadNeed:
    """For `process`, or the one with the most threads, on a target with `cpus` hardware threads.

    `per_cpu` replaces the guess from this one profile. A smaller target never gets fewer threads.
    """
    busiest = max(profile.processes, key=peak_threads)
    process = process or busiest
    recorded = peak_threads(process)
    if per_cpu is None:
        per_cpu = threads_per_cpu([profile])
    # A helper process with fewer threads than the machine had processors holds no such pool.
    has_pool = process == busiest or recorded >= max(recorded_cpus(profile), 2)
    follows = has_pool and per_cpu > 0
    more = math.ceil(per_cpu * max(cpus - recorded_cpus(profile), 0)) if follows else 0
    return ThreadNeed(process, recorded, recorded + more, follows)


def enough_responders(threads: int) -> int:
    """The default for exitless calls, in a process with this many threads.

    A call that blocks holds a responder, so each thread needs one, and so does each of the
    runtime's helpers.
    """
    return min(threads + HELPER_THREADS, int(specs()["responders"].max))


def with_default_responders(profile: Profile, settings: Settings) -> Settings:
    """Exitless calls get a responder for every thread, even one that serves no request."""
    ships = settings.calling in settings.runtime_model.callings
    if settings.calling != "exitless" or not ships or settings.values["responders"]:
        return settings
    count = enough_responders(thread_need(profile, hardware_threads(settings)).threads)
    return settings.model_copy(update={"values": settings.values | {"responders": count}})


def threads_per_cpu(profiles: Sequence[Profile]) -> float:
    """The threads that each further processor seems to add; 0 for a pool of fixed size.

    Recordings on different numbers of processors show it. Otherwise it is a guess: the program
    asked how many there are, and then ran at least that many threads.
    """
    peaks: dict[int, int] = {}
    for profile in profiles:
        cpus = recorded_cpus(profile)
        peaks[cpus] = max(peaks.get(cpus, 0), *map(peak_threads, profile.processes))
    fewest, most = min(peaks), max(peaks)
    if fewest < most:
        return max(peaks[most] - peaks[fewest], 0) / (most - fewest)
    workers = peaks[most] - 1
    if workers < max(most - 1, 1) or not any(map(_counts_cpus, profiles)):
        return 0
    multiple, rest = divmod(workers, most)
    if most >= _CPUS_TO_TELL_MULTIPLES and not rest and multiple <= _MOST_PER_CPU:
        return multiple
    return 1


def _counts_cpus(profile: Profile) -> bool:
    """Whether the program asked for the number of processors, and not only its allocator."""
    asked = sum(use.calls for use in profile.whole.by_syscall if use.name == "sched_getaffinity")
    asked += any(file.opened and file.path in _CPU_LISTS for file in profile.files)
    by_jemalloc = any(file.executed and "libjemalloc" in file.path for file in profile.files)
    by_glibc = any(
        sum(mapping.count for mapping in process.mappings if is_arena(mapping))
        > _ARENAS_BEFORE_COUNTING
        for process in profile.processes
    )
    return asked > by_jemalloc + by_glibc


@dataclass(frozen=True)
class Arenas:
    """glibc's malloc arenas in one process, apart from the main one, which reserves nothing."""

    recorded: int
    on_target: int
    mapped_bytes: int
    """What the recorded ones took at the peak."""
    used_bytes: int
    """The most of that which can hold data, and so stays with a single arena."""

    @property
    def target_bytes(self) -> int:
        return self.mapped_bytes + (self.on_target - self.recorded) * ARENA_BYTES


def malloc_arenas(profile: Profile, threads: ThreadNeed, cpus: int) -> Arenas:
    """The arenas of `threads.process`, on a target with `cpus` hardware threads."""
    process, workers = threads.process, threads.recorded - 1
    heaps = [mapping for mapping in process.mappings if is_arena(mapping)] if workers > 0 else []
    # An arena that fills up takes further heaps of the same size.
    recorded = min(sum(heap.count for heap in heaps), max(workers, 0))
    mapped = sum(heap.bytes * heap.count for heap in heaps)
    on_target = recorded
    if recorded and "MALLOC_ARENA_MAX" not in profile.run.environment_names:
        at_limit = recorded >= _most_arenas(recorded_cpus(profile))
        wanted = (workers if at_limit else recorded) + threads.threads - threads.recorded
        on_target = max(recorded, min(wanted, _most_arenas(cpus)))
    return Arenas(recorded, on_target, mapped, min(mapped, process.working_set_bytes))


def _most_arenas(cpus: int) -> int:
    # glibc makes its first eight before it looks at the limit.
    return max(_ARENAS_PER_CPU * cpus - 1, _ARENAS_PER_CPU)


@dataclass(frozen=True)
class PlannedEnclave:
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
    least: PlannedEnclave
    """The smallest enclave that holds that."""
    enclave: PlannedEnclave
    """The one to ask for: the one that a prediction prices, unless the target needs more."""


def enclave_for(mapped_bytes: int, settings: Settings) -> PlannedEnclave:
    """The enclave that the cost model gives a process that maps this much."""
    needed, size, build_ns = _native.plan_enclave(settings.model(), max(mapped_bytes, 0))
    return PlannedEnclave(needed, size, build_ns / 1e9)


def others_bytes(profile: Profile, settings: Settings) -> int:
    """What the other processes take in the largest one's enclave, where they all share it."""
    model = settings.runtime_model
    peaks = sorted((process.peak_mapped_bytes for process in profile.processes), reverse=True)
    others = peaks[1 : profile.sizing.peak_processes] if model.shares_enclave else []
    return sum(others) + len(others) * model.process_bytes


def priced_bytes(profile: Profile, settings: Settings) -> int:
    """The most that is mapped in one enclave, as the replay has it."""
    return profile.sizing.peak_mapped_bytes + others_bytes(profile, settings)


def manifest_size(size: int) -> str:
    """'512M' or '2G', rounded up, as runtimes and `--set` both take it."""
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
    beside = others_bytes(profile, settings)
    least, enclave = (enclave_for(one + beside, settings) for one in (mapped, max(mapped, priced)))
    return MemoryNeed(threads, arenas, mapped, least, enclave)


def mapped_bytes(
    profile: Profile, settings: Settings, arena_max: int | None, per_cpu: float | None = None
) -> int:
    """What the largest process maps on the target, under this MALLOC_ARENA_MAX."""
    mapped = memory_need(profile, settings, per_cpu=per_cpu).mapped_bytes
    if arena_max is None:
        return mapped
    single = memory_need(profile, settings, per_cpu=per_cpu, single_arena=True).mapped_bytes
    return min(mapped, single + (arena_max - 1) * ARENA_BYTES)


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
