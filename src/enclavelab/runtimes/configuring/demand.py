"""The most that any of a request's profiles asks of a runtime other than Gramine."""

import math
from dataclasses import dataclass

from enclavelab.core.units import MIB, PAGE_BYTES, counted, format_size
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.sizing import (
    hardware_threads,
    memory_need,
    peak_threads,
    thread_need,
    threads_per_cpu,
)
from enclavelab.results.configuration import Value
from enclavelab.runtimes.configuring.request import Request

# One run rarely takes every path, and a runtime's allocator fragments differently.
_MARGIN = 1.25
_LEAST_SPARE_THREADS = 4


@dataclass(frozen=True)
class Demand:
    threads: int
    mapped_bytes: int
    """Both are of the largest process, on the target."""
    all_threads: int
    all_mapped_bytes: int
    """Both are of as many of the largest processes as were alive at once."""
    processes: int
    brk_bytes: int


def demand(request: Request, stack_bytes: int, *, arenas: bool = True) -> Demand:
    """With thread stacks of `stack_bytes`. Only glibc's allocator has `arenas`."""
    settings = with_values(request.settings, stack_bytes=stack_bytes)
    per_cpu, rows = threads_per_cpu(request.profiles), []
    for profile in request.profiles:
        need = memory_need(profile, settings, per_cpu=per_cpu, single_arena=not arenas)
        alive = max(profile.sizing.peak_processes, 1)
        threads = sorted(map(peak_threads, profile.processes), reverse=True)[:alive]
        mapped = sorted((each.peak_mapped_bytes for each in profile.processes), reverse=True)
        busiest = max(thread_need(profile, hardware_threads(settings), per_cpu=per_cpu).threads, 1)
        rows.append(
            (
                busiest,
                need.mapped_bytes,
                busiest + sum(threads[1:]),
                need.mapped_bytes + sum(mapped[1:alive]),
                alive,
                max(process.peak_brk_bytes for process in profile.processes),
            )
        )
    return Demand(*map(max, zip(*rows, strict=True)))


def stack_size(request: Request, default: int) -> tuple[int, str]:
    """The size of a stack and its reason, where the runtime's own choice is `default`."""
    if "stack_bytes" in request.settings.overridden:
        size = round_up(request.settings.values["stack_bytes"], PAGE_BYTES)
        return size, "The setting stack_bytes."
    deepest = max(each.peak_stack_bytes for p in request.profiles for each in p.processes)
    seen = f"The main thread's stack reached {format_size(deepest)} at a syscall"
    if 2 * deepest <= default:
        return default, f"{seen}, which the usual size holds twice over."
    return round_up(2 * deepest), f"{seen}; doubled, since it may go deeper between them."


def memory_size(request: Request, needed: int, reason: str) -> tuple[int, str]:
    """`needed` with a margin, or what the user set, and its reason."""
    if chosen := request.settings.values["enclave_bytes"]:
        short = f" It is less than the {format_size(needed)} needed." if chosen < needed else ""
        return round_up(chosen), f"The setting enclave_bytes.{short}"
    return with_margin(needed), f"{reason}, and a quarter more."


def with_margin(size: int) -> int:
    return round_up(size * _MARGIN)


def with_spare(threads: int) -> int:
    return max(math.ceil(threads * _MARGIN), threads + _LEAST_SPARE_THREADS)


def round_up(size: float, unit: int = MIB) -> int:
    return max(math.ceil(size / unit), 1) * unit


def children(request: Request) -> str:
    """'The program starts 2 processes', or nothing if it starts none."""
    most = max(len(profile.processes) - 1 for profile in request.profiles)
    return f"The program starts {counted(most, 'process', 'processes')}" if most else ""


def paging_notes(request: Request, size: int) -> list[str]:
    epc = request.settings.values["epc_bytes"]
    if not 0 < epc < size:
        return []
    return [
        f"{format_size(size)} is more than the {format_size(epc)} of EPC on "
        f"{request.settings.platform}, so the enclave will page if it uses that much."
    ]


def value(key: str, chosen: object, reason: str) -> Value:
    return Value(key=key, value=str(chosen), reason=reason)
