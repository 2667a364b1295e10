"""The enclave's size, thread slots, stack, heap, descriptors, arenas and EDMM."""

import math
from dataclasses import dataclass

from enclavelab.core.units import KIB, MIB, counted, format_size
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.sizing import (
    HELPER_THREADS,
    MOST_SLOTS,
    MemoryNeed,
    ThreadNeed,
    enclave_for,
    hardware_threads,
    manifest_size,
    memory_need,
    thread_need,
    threads_per_cpu,
)
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.manifest.keys import MOST_EXITLESS_SLOTS, MOST_RPC_THREADS
from enclavelab.runtimes.gramine.writing.template import Entry

_LINUX_STACK_BYTES = 8 * MIB
# For a large pool. It is what glibc gives a thread when Linux sets no limit.
_POOL_STACK_BYTES = 2 * MIB
_MOST_LINUX_STACKS = 32
_LINUX_DESCRIPTORS = 1024
_BRK_MARGIN = 1.25
# With EDMM the size is only address space, and so room to grow is free.
_EDMM_ROOM = 4


@dataclass(frozen=True)
class Sizes:
    entries: list[Entry]
    environment: dict[str, tuple[str, str]]
    notes: list[str]
    edmm: bool


def sizes(request: Request, extra_bytes: int, arenas: str | None) -> Sizes:
    """`extra_bytes` is held by the library OS. `arenas` is the user's MALLOC_ARENA_MAX."""
    profiles, values = request.profiles, request.settings.values
    processes = [process for profile in profiles for process in profile.processes]
    cpus, per_cpu = hardware_threads(request.settings), threads_per_cpu(profiles)
    threads = max((thread_need(p, cpus, per_cpu=per_cpu) for p in profiles), key=lambda t: t.slots)
    stack, stack_entry = _stack(request, threads)
    brk_peak = max(process.peak_brk_bytes for process in processes)
    brk = max(math.ceil(brk_peak * _BRK_MARGIN / MIB), 1) * MIB
    plain = with_values(request.settings, stack_bytes=stack, edmm=0, enclave_bytes=0)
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
        reason = "The malloc arenas that the enclave has room for. Each further one takes 64 MiB."
        room = values["enclave_bytes"] or values["epc_bytes"]
        if size > room and (single := memory(True))[2] < size:
            reason = (
                f"With {count} malloc arenas of 64 MiB the enclave would need {format_size(size)}, "
                f"and there is {format_size(room)}. The threads will share one."
            )
            count, (needs, mapped, size) = 1, single
        environment["MALLOC_ARENA_MAX"] = (str(count), reason)

    edmm, edmm_entries = _edmm(request, size)
    needed, notes = enclave_for(mapped, plain).needed_bytes, []
    peak = max(profile.sizing.peak_mapped_bytes for profile in profiles)
    reason = (
        f"The largest process mapped {format_size(peak)} at its peak. With the target's stacks "
        f"and arenas, and Gramine's own memory, it needs {format_size(needed)}. The size must be "
        "a power of two."
    )
    if values["enclave_bytes"]:
        size, reason = int(values["enclave_bytes"]), f"As you set it. {reason}"
        if size < needed:
            notes.append(
                f"The enclave_bytes that you set is below the {format_size(needed)} needed."
            )
    elif edmm:
        size *= _EDMM_ROOM
        reason += f" With EDMM unused room is free, so it is {_EDMM_ROOM} times that."
    if (alive := max(profile.sizing.peak_processes for profile in profiles)) > 1 and not edmm:
        notes.append(
            f"Each of {alive} processes is an enclave of its own, so EPC, RAM and swap must "
            f"hold {format_size(alive * size)}."
        )
    highest = max(process.highest_descriptor for process in processes)
    entries = [
        Entry("sgx.enclave_size", manifest_size(size), reason),
        *edmm_entries,
        *_threads(request, threads, notes),
        stack_entry,
        Entry(
            "sys.brk.max_size",
            manifest_size(brk),
            f"The heap grew to {format_size(brk_peak)}. Beyond this, malloc turns to mmap.",
        ),
        Entry(
            "sys.fds.limit",
            max(_LINUX_DESCRIPTORS, _power_of_two(2 * (highest + 1))),
            f"The highest descriptor was {highest}. At least twice that, and Linux's usual limit.",
        ),
    ]
    return Sizes(entries, environment, notes, edmm)


def _stack(request: Request, threads: ThreadNeed) -> tuple[int, Entry]:
    deepest = max(each.peak_stack_bytes for p in request.profiles for each in p.processes)
    size, reason = _LINUX_STACK_BYTES, "Linux's usual size"
    if threads.threads > _MOST_LINUX_STACKS:
        size, reason = _POOL_STACK_BYTES, f"Less than Linux's, for {threads.threads} threads"
    if 2 * deepest > size:
        size, reason = _power_of_two(2 * deepest), "At least twice the depth that was seen"
    if "stack_bytes" in request.settings.overridden:
        size, reason = int(request.settings.values["stack_bytes"]), "As you set it"
    reason += f". The first thread was seen {format_size(deepest)} deep, but only at syscalls."
    text = f"{math.ceil(size / (4 * KIB)) * 4}K" if size % MIB else manifest_size(size)
    return size, Entry("sys.stack.size", text, reason)


def _edmm(request: Request, size: int) -> tuple[bool, list[Entry]]:
    values = request.settings.values
    touched = max(profile.sizing.working_set_bytes for profile in request.profiles)
    if "edmm" in request.settings.overridden or values["edmm"] or values["preheat"]:
        edmm, reason = bool(values["edmm"]), "As your settings have it."
    elif not values["sgx2"]:
        edmm, reason = False, f"EDMM needs SGX2, which {request.settings.platform} lacks."
    elif edmm := size > values["epc_bytes"] > touched:
        reason = (
            f"An enclave of {format_size(size)} exceeds the EPC, but the program touches only "
            f"{format_size(touched)}. EDMM needs Linux 6.0."
        )
    else:
        reason = "All pages are added at the start, which is slower then and faster afterwards."
    entries = [Entry("sgx.edmm_enable", edmm, reason)]
    if values["preheat"]:
        entries.append(Entry("sgx.preheat_enclave", True, "As you set it."))
    return edmm, entries


def _threads(request: Request, threads: ThreadNeed, notes: list[str]) -> list[Entry]:
    responders = 0
    if request.settings.calling == "exitless":
        each = min(threads.threads + HELPER_THREADS, MOST_RPC_THREADS)
        responders = int(request.settings.values["responders"]) or each
    most = MOST_EXITLESS_SLOTS if responders else MOST_SLOTS
    if threads.slots > most:
        notes.append(f"{threads.slots} thread slots are needed, and Gramine allows {most}.")
    reason = f"{counted(threads.recorded, 'thread')} at the peak"
    if threads.threads > threads.recorded:
        cpus = hardware_threads(request.settings)
        reason += f", or {threads.threads} on {cpus} processors, which their number seems to follow"
    margin = threads.slots - threads.threads - HELPER_THREADS
    reason += f"; {HELPER_THREADS} helpers of Gramine's; and a margin of {margin}."
    entries = [Entry("sgx.max_threads", min(threads.slots, most), reason)]
    if responders:
        reason = "Exitless calls, as you asked. Gramine advises against them (CVE-2022-21233)."
        entries.append(Entry("sgx.insecure__rpc_thread_num", responders, reason, insecure=True))
    return entries


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
