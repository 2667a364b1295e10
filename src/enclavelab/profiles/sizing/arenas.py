"""glibc's malloc arenas: 64 MiB of address space for each thread that allocates."""

from dataclasses import dataclass

from enclavelab.profiles import Profile
from enclavelab.profiles.sizing.mappings import ARENA_BYTES, is_arena
from enclavelab.profiles.sizing.threads import ThreadNeed, recorded_cpus

_ARENAS_PER_CPU = 8


@dataclass(frozen=True)
class Arenas:
    """Those of one process, apart from the main arena, which reserves nothing."""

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
