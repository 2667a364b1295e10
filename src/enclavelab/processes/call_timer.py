"""Counts and times the calls of probed functions on every processor, through perf events.

The kernel keeps the counts, so they are exact at any rate. Times come from pairing each entry
with its return in a ring of samples; calls made while a ring was full are counted but not timed.
"""

import ctypes
import fcntl
import mmap
import os
import struct
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from enclavelab.processes.counters import open_event

_ATTRIBUTES = struct.Struct("IIQQQQQ8xQQ20xi")  # perf_event_attr, as far as clockid
_TID_TIME_AND_ID = 2 | 4 | 64
_USE_CLOCKID = 1 << 25
_SET_OUTPUT, _GET_ID = 0x2405, 0x80082407
_HEAD, _TAIL = 1024, 1032  # offsets in perf_event_mmap_page
_WORD = struct.Struct("Q")
_SAMPLE, _SAMPLE_BYTES = 9, 32
_DRAIN_SECONDS = 0.05
_Rows = NDArray[np.int64]
"""A row for each sample: its header, thread, time and event."""


class Probe(NamedTuple):
    """The fields of perf_event_attr that name an event."""

    type: int
    config: int
    config1: int = 0
    config2: int = 0


class Calls(NamedTuple):
    made: int = 0
    timed: int = 0
    """How many of them were timed."""
    timed_ns: int = 0

    def since(self, earlier: "Calls") -> "Calls":
        return Calls(*(now - then for now, then in zip(self, earlier, strict=True)))

    @property
    def mean_seconds(self) -> float | None:
        return self.timed_ns / self.timed / 1e9 if self.timed else None


class _Ring:
    def __init__(self, descriptor: int, pages: int) -> None:
        self.memory = mmap.mmap(descriptor, (pages + 1) * mmap.PAGESIZE)
        self._size = pages * mmap.PAGESIZE

    def take(self) -> tuple[_Rows, bool]:
        """The waiting samples, and whether later ones may have been dropped."""
        (head,), (tail,) = (_WORD.unpack_from(self.memory, at) for at in (_HEAD, _TAIL))
        start = mmap.PAGESIZE + tail % self._size
        data = self.memory[start : start + head - tail]
        data += self.memory[mmap.PAGESIZE : mmap.PAGESIZE + head - tail - len(data)]
        ctypes.c_uint64.from_buffer(self.memory, _TAIL).value = head  # in one store
        (latest,) = _WORD.unpack_from(self.memory, _HEAD)
        return _samples(data), latest - tail > self._size - 4 * _SAMPLE_BYTES


def _samples(data: bytes) -> _Rows:
    words = np.frombuffer(data, np.int64)
    runs = [np.empty((0, 4), np.int64)]
    while len(words):
        rows = words[: len(words) // 4 * 4].reshape(-1, 4)
        others = np.flatnonzero(rows[:, 0] & 0xFFFFFFFF != _SAMPLE)
        runs.append(rows[: others[0]] if len(others) else rows)
        words = words[runs[-1].size :]
        if len(words):  # a note of lost samples; the top of its header is its size
            words = words[max(int(words[0]) >> 51, 1) :]
    return np.concatenate(runs)


class CallTimer:
    """Watches each pair of an entry and a return probe until `close`. Raises OSError."""

    def __init__(
        self, probes: Mapping[str, tuple[Probe, Probe]], cpus: Iterable[int], ring_pages: int = 256
    ) -> None:
        self._entries: dict[str, list[int]] = {name: [] for name in probes}
        self._slots: dict[int, int] = {}  # by event: twice the function's place, +1 for a return
        self._rings: list[_Ring] = []
        self._timed = np.zeros((len(probes), 2), np.int64)
        self._unpaired: _Rows = np.empty((0, 4), np.int64)
        self._whole_since = 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        with ExitStack() as held:
            for cpu in cpus:
                self._watch(probes, cpu, ring_pages, held)
            drainer = threading.Thread(target=self._keep_draining, daemon=True)
            drainer.start()
            held.callback(drainer.join)
            held.callback(self._stopping.set)
            self._held = held.pop_all()

    def totals(self) -> dict[str, Calls]:
        self._drain()
        with self._lock:
            return {
                name: Calls(sum(_WORD.unpack(os.read(fd, 8))[0] for fd in fds), *timed)
                for (name, fds), timed in zip(
                    self._entries.items(), self._timed.tolist(), strict=True
                )
            }

    def close(self) -> None:
        self._held.close()

    def _watch(
        self, probes: Mapping[str, tuple[Probe, Probe]], cpu: int, pages: int, held: ExitStack
    ) -> None:
        descriptors = []
        for slot, probe in enumerate(probe for pair in probes.values() for probe in pair):
            descriptors.append(descriptor := _open(probe, cpu))
            held.callback(os.close, descriptor)
            self._slots[_WORD.unpack(fcntl.ioctl(descriptor, _GET_ID, bytes(8)))[0]] = slot
        self._rings.append(ring := _Ring(descriptors[0], pages))
        held.callback(ring.memory.close)
        for descriptor in descriptors[1:]:
            fcntl.ioctl(descriptor, _SET_OUTPUT, descriptors[0])
        for entries, descriptor in zip(self._entries.values(), descriptors[::2], strict=True):
            entries.append(descriptor)

    def _keep_draining(self) -> None:
        while not self._stopping.wait(_DRAIN_SECONDS):
            self._drain()

    def _drain(self) -> None:
        with self._lock:
            began = time.monotonic_ns()
            taken = [ring.take() for ring in self._rings]
            ended = time.monotonic_ns()
            rows = np.concatenate([self._unpaired, *(samples for samples, _ in taken)])
            rows = rows[rows[:, 2] >= self._whole_since]
            # Across a gap, an entry would be paired with the return of a later call.
            gaps = [int(samples[:, 2].max(initial=0)) for samples, full in taken if full]
            settled = rows[:, 2] <= min([began, *gaps])
            self._unpaired = np.concatenate([self._pair(rows[settled]), rows[~settled]])
            if gaps:
                self._whole_since = ended

    def _pair(self, rows: _Rows) -> _Rows:
        """Add up the calls that returned, and give back the entries of those still running."""
        events = np.array(sorted(self._slots))
        slots = np.array([self._slots[event] for event in events.tolist()])
        slots = slots[np.searchsorted(events, rows[:, 3])]
        running = []
        for function, timed in enumerate(self._timed):
            own = np.flatnonzero(slots // 2 == function)
            own = own[np.lexsort((rows[own, 2], rows[own, 1]))]
            calls, returns = rows[own], slots[own] % 2 == 1
            last = np.diff(calls[:, 1], append=-1) != 0  # of its thread
            pairs = np.flatnonzero(~last[:-1] & ~returns[:-1] & returns[1:])
            timed += (len(pairs), (calls[pairs + 1, 2] - calls[pairs, 2]).sum())
            running.append(calls[last & ~returns])
        return np.concatenate(running)


def _open(probe: Probe, cpu: int) -> int:
    period, read_format = 1, 0
    attributes = _ATTRIBUTES.pack(
        *(probe.type, _ATTRIBUTES.size, probe.config, period, _TID_TIME_AND_ID, read_format),
        *(_USE_CLOCKID, probe.config1, probe.config2, time.CLOCK_MONOTONIC),
    )
    descriptor = open_event(attributes, pid=-1, cpu=cpu)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
