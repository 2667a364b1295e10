"""Hardware counters for a process tree, through perf_event_open(2).

Only user mode is counted, which needs no privilege up to perf_event_paranoid 2. A counter that
the machine lacks, or that never counted, is left out of the result. Page walks need an Intel
core from Skylake to Emerald Rapids.
"""

import ctypes
import os
import struct
from collections.abc import Mapping
from typing import NamedTuple

from enclavelab.core.machine import cpu_info
from enclavelab.core.sgx import intel_model

HARDWARE, SOFTWARE, CACHE, RAW = 0, 1, 3, 4

_SYS_PERF_EVENT_OPEN = 298
_FD_CLOEXEC = 8
_WITH_TIMES = 1 | 2  # read_format: the time enabled and the time running
_DISABLED, _INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR, _ENABLE_ON_EXEC = (
    1 << bit for bit in (0, 1, 5, 6, 12)
)
_ATTRIBUTES = struct.Struct("IIQ16xQQ16x")  # the first version of perf_event_attr
_READING = struct.Struct("QQQ")
_READ_MISSES = 1 << 16

# Linux has no portable event for page walks, nor one for stalls that Intel's cores implement.
# These are DTLB_LOAD_MISSES.WALK_ACTIVE and CYCLE_ACTIVITY.STALLS_TOTAL, as cmask, umask, event.
_SKYLAKE_TO_ICE_LAKE = (0x4E, 0x55, 0x5E, 0x6A, 0x6C, 0x7D, 0x7E, 0x8E, 0x9E, 0xA5, 0xA6)
_SAPPHIRE_AND_EMERALD_RAPIDS = (0x8F, 0xCF)
_INTEL_PAGE_WALKS = {
    **dict.fromkeys(_SKYLAKE_TO_ICE_LAKE, 0x01_00_10_08),
    **dict.fromkeys(_SAPPHIRE_AND_EMERALD_RAPIDS, 0x01_00_10_12),
}
_INTEL_STALLS = 0x04_00_04_A3


class Event(NamedTuple):
    type: int
    config: int


class Reading(NamedTuple):
    value: int = 0
    enabled_ns: int = 0
    running_ns: int = 0

    def since(self, earlier: "Reading") -> int | None:
        """The count between two readings, scaled up for the time the counter was switched out."""
        value, enabled, running = (now - then for now, then in zip(self, earlier, strict=True))
        return round(value * enabled / running) if value and running else None


def hardware_events(cpu: Mapping[str, str]) -> dict[str, Event]:
    """The events to ask for on the processor that these /proc/cpuinfo fields describe."""
    events = {
        "cycles": Event(HARDWARE, 0),
        "instructions": Event(HARDWARE, 1),
        "llc_misses": Event(CACHE, 2 | _READ_MISSES),
        "dtlb_misses": Event(CACHE, 3 | _READ_MISSES),
        "stall_cycles": Event(HARDWARE, 8),
    }
    if (model := intel_model(cpu)) is not None:
        # This one covers writes too, but on AMD it means the second-level cache.
        events["llc_misses"] = Event(HARDWARE, 3)
        if page_walks := _INTEL_PAGE_WALKS.get(model):
            events["page_walk_cycles"] = Event(RAW, page_walks)
            events["stall_cycles"] = Event(RAW, _INTEL_STALLS)
    return events


def can_count(name: str, events: Mapping[str, Event] | None = None) -> bool:
    """Whether this machine lets us count the event called `name`."""
    event = (hardware_events(cpu_info()) if events is None else events).get(name)
    descriptor = -1 if event is None else _open(event, os.getpid())
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


class Counters:
    """Counts for `pid` from its next exec, and for every thread and process that it makes."""

    def __init__(self, pid: int, events: Mapping[str, Event] | None = None) -> None:
        events = hardware_events(cpu_info()) if events is None else events
        opened = {name: _open(event, pid) for name, event in events.items()}
        self._descriptors = {name: fd for name, fd in opened.items() if fd >= 0}
        self._start = dict.fromkeys(self._descriptors, Reading())

    def restart(self) -> None:
        self._start = self._readings()

    def read(self) -> dict[str, int]:
        """The counts since the last `restart`."""
        return self._since(self._start)

    def totals(self) -> dict[str, int]:
        """The counts since the program started."""
        return self._since(dict.fromkeys(self._descriptors, Reading()))

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def _since(self, start: Mapping[str, Reading]) -> dict[str, int]:
        counts = {name: now.since(start[name]) for name, now in self._readings().items()}
        return {name: count for name, count in counts.items() if count is not None}

    def _readings(self) -> dict[str, Reading]:
        return {
            name: Reading(*_READING.unpack(os.read(fd, _READING.size)))
            for name, fd in self._descriptors.items()
        }


def _open(event: Event, pid: int) -> int:
    flags = _DISABLED | _INHERIT | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR | _ENABLE_ON_EXEC
    packed = _ATTRIBUTES.pack(event.type, _ATTRIBUTES.size, event.config, _WITH_TIMES, flags)
    return open_event(packed, pid, cpu=-1)


def open_event(attributes: bytes, pid: int, cpu: int) -> int:
    """A descriptor for a packed perf_event_attr, or -1 with the cause in `ctypes.get_errno`."""
    no_group = -1
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(
        ctypes.c_long(_SYS_PERF_EVENT_OPEN),
        ctypes.create_string_buffer(attributes),
        *map(ctypes.c_long, (pid, cpu, no_group, _FD_CLOEXEC)),
    )
    return descriptor
