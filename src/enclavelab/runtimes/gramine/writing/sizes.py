"""The keys for a choice: the enclave's size, thread slots, responders, stack, heap and EDMM.

`configure`, `run` and `advise` all get them from `sizes`, so that they cannot disagree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.core.units import GIB, MIB, counted, format_size
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.sizing import (
    HELPER_THREADS,
    MemoryNeed,
    ThreadNeed,
    enclave_for,
    enough_responders,
    hardware_threads,
    is_lazy,
    memory_need,
    recorded_cpus,
    thread_need,
    threads_per_cpu,
)
from enclavelab.runtimes.gramine import keys
from enclavelab.runtimes.gramine.writing.template import KeyEntry

_LINUX_STACK_BYTES = 8 * MIB
# For a large pool. It is what glibc gives a thread when Linux sets no limit.
_POOL_STACK_BYTES = 2 * MIB
_MOST_LINUX_STACKS = 32
_LINUX_DESCRIPTORS = 1024
_BRK_MARGIN = 1.25
# With EDMM the size is only address space, and so room to grow is free.
_EDMM_ROOM = 4
# Beyond Gramine's own size for EDMM, or with this much to add and nearly all of it never used.
_MOST_BYTES, _MOST_IDLE_BYTES, _IDLE = 1024 * GIB, 64 * GIB, 16


@dataclass(frozen=True)
class EnclaveSizes:
    entries: list[KeyEntry]
    environment: dict[str, tuple[str, str]]
    notes: list[str]
    edmm: bool
    least_bytes: int
    """The size before any that the user set, or the room that EDMM makes free."""
    too_large: BadInput | None
    """If nobody would start an enclave of the size that was worked out."""


def most_slots(settings: Settings) -> int:
    return keys.MOST_EXITLESS_SLOTS if settings.calling == "exitless" else keys.MOST_SLOTS


def sizes(
    settings: Settings,
    profiles: Sequence[Profile],
    extra_bytes: int,
    arenas: str | None = None,
    least_threads: int = 0,
) -> EnclaveSizes:
    """`extra_bytes` is held by the library OS. `arenas` is the user's MALLOC_ARENA_MAX.

    `least_threads` makes room for more threads in a process than the recordings lead us to expect.
    """
    values = settings.values
    processes = [process for profile in profiles for process in profile.processes]
    cpus, per_cpu = hardware_threads(settings), threads_per_cpu(profiles)
    threads = max((thread_need(p, cpus, per_cpu=per_cpu) for p in profiles), key=lambda t: t.slots)
    if least_threads > threads.threads:
        # As a pool that grows to that number on the processors beyond those of the recording.
        before = recorded_cpus(profiles[0])
        cpus = max(cpus, before + 1)
        per_cpu = (least_threads - threads.recorded - 0.5) / (cpus - before)  # it is rounded up
        settings = with_values(settings, cores=cpus, smt=1)
        threads = thread_need(profiles[0], cpus, per_cpu=per_cpu)
    stack, stack_reason = _stack(settings, max(p.peak_stack_bytes for p in processes), threads)
    brk_peak = max(process.peak_brk_bytes for process in processes)
    brk = max(math.ceil(brk_peak * _BRK_MARGIN / MIB), 1) * MIB
    plain = with_values(settings, stack_bytes=stack, edmm=0, enclave_bytes=0)
    # Gramine maps the first thread's stack and the whole brk area at the start.
    extra_bytes += stack + brk - brk_peak

    def memory(single_arena: bool) -> tuple[list[MemoryNeed], int, int]:
        needs = [
            memory_need(p, plain, per_cpu=per_cpu, single_arena=single_arena) for p in profiles
        ]
        mapped = max(need.mapped_bytes for need in needs) + extra_bytes
        size = max(enclave_for(mapped, plain).bytes, *(need.enclave.bytes for need in needs))
        return needs, mapped, size

    needs, mapped, size = memory(arenas == "1")
    environment = {}
    if arenas is None and threads.threads > 1:
        count = max(need.arenas.on_target for need in needs) + 1
        reason = (
            "malloc reserves a 64 MiB arena for each thread, up to this many. The enclave has "
            "room for that number."
        )
        room = values["enclave_bytes"] or values["epc_bytes"]
        if size > room and (single := memory(True))[2] < size:
            reason = (
                f"With {count} malloc arenas of 64 MiB the enclave would need {format_size(size)}, "
                f"and only {format_size(room)} is available. So all threads share one arena."
            )
            count, (needs, mapped, size) = 1, single
        environment["MALLOC_ARENA_MAX"] = (str(count), reason)

    edmm, edmm_reason = _edmm(settings, max(p.sizing.working_set_bytes for p in profiles), size)
    needed, least, notes = enclave_for(mapped, plain).needed_bytes, size, []
    peak = max(profile.sizing.peak_mapped_bytes for profile in profiles)
    reason = (
        f"The largest process mapped {format_size(peak)} at its peak. With its stacks, malloc's "
        f"reserves and Gramine's own memory, it needs {format_size(needed)}. An enclave's size "
        "must be a power of two."
    )
    too_large = None if values["enclave_bytes"] else _too_large(profiles, needed, size, edmm)
    if values["enclave_bytes"]:
        size, reason = int(values["enclave_bytes"]), f"As you set it. {reason}"
        if size < needed:
            notes.append(
                f"The enclave_bytes that you set is below the {format_size(needed)} needed."
            )
    elif edmm:
        size *= _EDMM_ROOM
        reason += f" With EDMM, unused room is free, so the size is {_EDMM_ROOM} times as large."
    if (alive := max(profile.sizing.peak_processes for profile in profiles)) > 1 and not edmm:
        notes.append(
            f"Each of {alive} processes is an enclave of its own, so EPC, RAM and swap must "
            f"hold {format_size(alive * size)}."
        )
    if threads.slots > (most := most_slots(settings)):
        notes.append(f"{threads.slots} thread slots are needed, and Gramine allows {most}.")

    entries = [_entry(keys.ENCLAVE_SIZE, size, reason), _entry(keys.EDMM, edmm, edmm_reason)]
    if values["preheat"]:
        entries.append(_entry(keys.PREHEAT, True, "As you set it."))
    entries.append(_entry(keys.SLOTS, min(threads.slots, most), _slots_reason(threads, cpus)))
    if settings.calling == "exitless":
        responders = values["responders"] or enough_responders(threads.threads)
        reason = (
            "You asked for exitless calls, which this many threads make from outside the enclave. "
            "Gramine advises against them (CVE-2022-21233)."
        )
        entries.append(_entry(keys.RESPONDERS, responders, reason))
    reason = "If the brk heap outgrows this limit, malloc uses mmap instead."
    reason += f" It grew to {format_size(brk_peak)} in the recording." if brk_peak else ""
    entries += [_entry(keys.STACK, stack, stack_reason), _entry(keys.BRK, brk, reason)]
    highest = max(process.highest_descriptor for process in processes)
    limit = max(_LINUX_DESCRIPTORS, _power_of_two(2 * (highest + 1)))
    reason = (
        f"The highest file descriptor was {highest}. The limit is at least twice that, and never "
        "below Linux's usual one."
    )
    return EnclaveSizes(
        [*entries, _entry(keys.DESCRIPTORS, limit, reason)],
        environment,
        notes,
        edmm,
        least,
        too_large,
    )


def switches(settings: Settings, needs_exinfo: bool) -> list[KeyEntry]:
    """The keys of a choice that no size depends on."""
    reason = "Tells the enclave the address of each page fault, which EDMM and Java need."
    entries = [KeyEntry(*each, reason) for each in keys.EDMM.companions.items() if needs_exinfo]
    if not settings.values["check_pointers"]:
        reason = f"As you set it. {keys.CHECK_POINTERS.risk}"
        entries.append(_entry(keys.CHECK_POINTERS, False, reason))
    if settings.values["mock_yield"]:
        entries.append(_entry(keys.MOCK_YIELD, True, "As you set it."))
    return entries


def _entry(key: keys.ManifestKey, number: float, reason: str) -> KeyEntry:
    value = key.written(number)
    return KeyEntry(key.name, value, reason, key.is_weakened(value))


def _too_large(profiles: Sequence[Profile], needed: int, size: int, edmm: bool) -> BadInput | None:
    process = max(
        (p for each in profiles for p in each.processes), key=lambda p: p.peak_mapped_bytes
    )
    lazy = sum(each.bytes * each.count for each in process.mappings if is_lazy(each))
    added, used = needed - lazy if edmm else size, process.working_set_bytes
    if needed <= _MOST_BYTES and added <= max(_MOST_IDLE_BYTES, _IDLE * used):
        return None
    return BadInput(
        f"The program reserves {format_size(process.peak_mapped_bytes)} and uses "
        f"{format_size(used)}. An enclave must hold all that is reserved, and one of "
        f"{format_size(size)} is too large to start in any useful time.",
        "Have it reserve less, by its heap, cache or pool size, or run it in a confidential VM. "
        "To have such an enclave anyway, give --set enclave_bytes=SIZE.",
    )


def _stack(settings: Settings, deepest: int, threads: ThreadNeed) -> tuple[int, str]:
    """`deepest` is of the first thread, and only at its syscalls, so it is a lower bound."""
    size, reason = _LINUX_STACK_BYTES, "Each thread gets a stack of Linux's usual size."
    if threads.threads > _MOST_LINUX_STACKS:
        size = _POOL_STACK_BYTES
        reason = f"Stacks are smaller than on Linux, so that {threads.threads} threads fit."
    if 2 * deepest > size:
        size = _power_of_two(2 * deepest)
        reason = f"The program used {format_size(deepest)} of stack. This is at least twice that."
    if "stack_bytes" in settings.overridden:
        size, reason = int(settings.values["stack_bytes"]), "As you set it."
    return size, reason


def _edmm(settings: Settings, touched: int, size: int) -> tuple[bool, str]:
    values = settings.values
    if "edmm" in settings.overridden or values["edmm"] or values["preheat"]:
        return bool(values["edmm"]), "As you set it, with edmm or preheat."
    if not values["sgx2"]:
        return False, f"EDMM needs SGX2, which {settings.platform} lacks."
    if size > values["epc_bytes"] > touched:
        return True, (
            f"An enclave of {format_size(size)} exceeds the EPC, but the program touches only "
            f"{format_size(touched)}. So EDMM adds memory as it is used. That needs Linux 6.0."
        )
    return False, (
        "The enclave gets all of its memory at the start. It starts more slowly than with EDMM, "
        "but then runs faster."
    )


def _slots_reason(threads: ThreadNeed, cpus: int) -> str:
    reason = f"The program ran {counted(threads.recorded, 'thread')} at its peak."
    if threads.threads > threads.recorded:
        reason += f" On {cpus} processors it may run {threads.threads}."
    margin = threads.slots - threads.threads - HELPER_THREADS
    return f"{reason} Gramine needs {HELPER_THREADS} more slots, and {margin} are spare."


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
