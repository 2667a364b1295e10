"""A program's threads on the target, and the slots that Gramine needs for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing.mappings import is_arena, is_stack
from enclavelab.profiles.summary import ProcessUse

DEFAULT_SLOTS = 4
MOST_SLOTS = 4096
HELPER_THREADS = 3
"""Gramine's own: one for IPC, one for timers and clean-up, and one for a TLS handshake."""
# Handshake helpers overlap, and a thread's slot is freed a little after it has been joined.
_MARGIN_SHARE = 0.25
_LEAST_MARGIN = 4

_CPU_LISTS = ("/sys/devices/system/cpu/online", "/sys/devices/system/cpu/possible")
# glibc counts the processors when it has made this many arenas.
_ARENAS_BEFORE_COUNTING = 8
# With fewer processors, a fixed pool is too often a multiple of them by chance.
_CPUS_TO_TELL_MULTIPLES = 4
_MOST_PER_CPU = 4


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
        """For `sgx.max_threads`, with Gramine's helpers and a margin. It may exceed the limit."""
        margin = max(_LEAST_MARGIN, math.ceil(self.threads * _MARGIN_SHARE))
        return self.threads + HELPER_THREADS + margin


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
