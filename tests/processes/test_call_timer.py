"""Against a stand-in for the kernel, which fills rings as perf_event_open(2) describes."""

import mmap
import os
import random
import struct
from types import SimpleNamespace

import pytest

from enclavelab.processes import call_timer
from enclavelab.processes.call_timer import Calls, CallTimer, Probe

FAULT, FAULT_END, EVICT, EVICT_END = range(4)
RING = mmap.PAGESIZE


class Kernel:
    def __init__(self):
        self.files = {}
        self.counts = {}

    def open_event(self, attributes, pid, cpu):
        (config,) = struct.unpack_from("Q", attributes, 8)
        self.files[cpu, config] = descriptor = os.memfd_create("event")
        os.ftruncate(descriptor, mmap.PAGESIZE + RING)
        return descriptor

    def ioctl(self, descriptor, request, argument):
        return struct.pack("Q", 1000 - descriptor)

    def write(self, cpu, record):
        with mmap.mmap(self.files[cpu, FAULT], 0) as memory:
            head, tail = struct.unpack_from("QQ", memory, 1024)
            if head + len(record) - tail < RING:
                for at, byte in enumerate(record, head):
                    memory[mmap.PAGESIZE + at % RING] = byte
                struct.pack_into("Q", memory, 1024, head + len(record))

    def hit(self, probe, thread, at, cpu=0):
        self.counts[cpu, probe] = self.counts.get((cpu, probe), 0) + 1
        event = 1000 - self.files[cpu, probe]
        self.write(cpu, struct.pack("IHHIIQQ", 9, 1, 32, 7, thread, at, event))

    def totals(self, now):
        self.now = now
        for key, descriptor in self.files.items():
            os.pwrite(descriptor, struct.pack("Q", self.counts.get(key, 0)), 0)
            os.lseek(descriptor, 0, os.SEEK_SET)
        return self.timer.totals()


@pytest.fixture
def kernel(monkeypatch):
    kernel = Kernel()
    clock = SimpleNamespace(monotonic_ns=lambda: kernel.now, CLOCK_MONOTONIC=1)
    monkeypatch.setattr(call_timer, "open_event", kernel.open_event)
    monkeypatch.setattr(call_timer, "fcntl", kernel)
    monkeypatch.setattr(call_timer, "time", clock)
    monkeypatch.setattr(call_timer, "_DRAIN_SECONDS", 3600)
    probes = {
        "fault": (Probe(2, FAULT), Probe(2, FAULT_END)),
        "evict": (Probe(2, EVICT), Probe(2, EVICT_END)),
    }
    kernel.timer = CallTimer(probes, cpus=[0, 1], ring_pages=1)
    yield kernel
    kernel.timer.close()


def test_nothing_called(kernel):
    assert kernel.totals(1) == {"fault": Calls(), "evict": Calls()}


def test_a_call_may_nest_move_to_another_processor_and_outlast_a_reading(kernel):
    kernel.hit(FAULT, 1, at=100)
    kernel.hit(EVICT, 1, at=110)
    kernel.hit(EVICT_END, 1, at=130, cpu=1)
    first = kernel.totals(140)
    assert first == {"fault": Calls(1, 0, 0), "evict": Calls(1, 1, 20)}
    kernel.hit(FAULT_END, 1, at=150, cpu=1)
    window = kernel.totals(160)["fault"].since(first["fault"])
    assert (window, window.mean_seconds) == (Calls(0, 1, 50), 50e-9)


def test_halves_of_calls_are_not_timed(kernel):
    kernel.hit(FAULT, 1, at=5)  # still running
    kernel.hit(FAULT_END, 2, at=10)  # began before the probes
    kernel.hit(FAULT, 2, at=20)  # its return was missed
    kernel.hit(FAULT, 2, at=30)
    kernel.hit(FAULT_END, 2, at=37)
    assert kernel.totals(40)["fault"] == Calls(3, 1, 7)


def test_no_call_is_paired_across_a_full_ring(kernel):
    calls = RING // 32
    for call in range(calls):
        kernel.hit(FAULT, 1, at=100 * call)
        kernel.hit(FAULT_END, 1, at=100 * call + 10)
    kernel.hit(FAULT, 1, at=1_000_000)
    kernel.totals(1_000_001)
    kernel.write(0, struct.pack("IHH5Q", 2, 0, 48, 0, calls, 0, 0, 0))  # PERF_RECORD_LOST
    kernel.hit(FAULT_END, 1, at=1_000_010)
    kernel.hit(FAULT, 1, at=1_000_020)
    kernel.hit(FAULT_END, 1, at=1_000_030)
    timed = calls // 2  # one less than half before the gap, and one after
    assert kernel.totals(2_000_000)["fault"] == Calls(calls + 2, timed, 10 * timed)


@pytest.mark.parametrize("seed", range(5))
def test_interleaved_threads_are_timed_exactly_as_the_rings_wrap(kernel, seed):
    chance = random.Random(seed)
    running, made, times = {}, 0, []
    for now in range(1, 1001):
        thread, cpu = chance.randrange(1, 6), chance.randrange(2)
        if thread in running:
            kernel.hit(FAULT_END, thread, now, cpu)
            times.append(now - running.pop(thread))
        else:
            kernel.hit(FAULT, thread, now, cpu)
            running[thread], made = now, made + 1
        if now % 37 == 0:
            kernel.totals(now - chance.randrange(5))  # some samples come after a reading began
    assert kernel.totals(2000)["fault"] == Calls(made, len(times), sum(times))
