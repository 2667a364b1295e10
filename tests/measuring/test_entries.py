"""Comparisons, doubts and the screen, from made-up samples."""

import os

import pytest

from enclavelab.core.machine import this_machine
from enclavelab.jobs import Outcome
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import Variant
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.entries import VariantRuns, make_entries
from enclavelab.measure.sampling import make_sample
from enclavelab.results import Measurement
from enclavelab.results.measurement import Sample
from enclavelab.runtimes.backend import Totals
from screens import screen_of, short_screen_of


def runs(on, seconds, point=None, **fields):
    baseline = None if on == "native" else "native"
    variant = Variant(on, command(["true"]), open_backend(on), point or {}, baseline)
    return VariantRuns(
        variant, [Sample(order=0, seconds=s, cpu_seconds=s, **fields) for s in seconds]
    )


def test_a_fixed_time_load_is_compared_by_throughput_and_cpu_per_operation():
    native, emulated = make_entries(
        [
            runs("native", [5] * 3, throughput=200, operations=1000),
            runs("emulator", [5] * 3, throughput=50, operations=250),
        ]
    )
    assert native.comparison is None
    assert emulated.comparison.metric == "throughput"
    assert (emulated.comparison.slowdown.estimate, emulated.comparison.cpu.estimate) == (4, 4)


@pytest.mark.parametrize(
    ("seconds", "fields", "expected"),
    [
        ([1, 1.01, 0.99, 1, 1.02], {}, {}),
        ([1, 1.5, 0.8, 1.2, 1], {}, {"noise": "--runs"}),
        ([1.4, 1.3, 1.2, 1.1, 1], {}, {"drift": "--warmup"}),
        ([1, 1.1, 1.2, 1.3, 1.4], {}, {"drift": "grow"}),
        ([0.001], {}, {"short": "more work"}),
        ([1], {"load_cpu_seconds": 1}, {"no-throughput": "--metric"}),
        ([1], {"peak_workers": len(os.sched_getaffinity(0))}, {}),
        (
            [1],
            {"peak_workers": len(os.sched_getaffinity(0)), "load_threads": 1},
            {"oversubscribed": "fewer threads"},
        ),
    ],
)
def test_doubts_say_what_to_try(seconds, fields, expected):
    (entry,) = make_entries([runs("emulator", seconds, **fields)])
    assert [finding.id for finding in entry.findings] == list(expected)
    assert all(expected[finding.id] in finding.fix for finding in entry.findings)


def test_an_absent_counter_stays_absent():
    def mpki(**counters):
        return make_sample(Outcome(0, 0, 1, 0, None, counters), Totals()).mpki

    assert mpki(instructions=2000, llc_misses=6, cycles=9) == {"llc_misses": 3}
    assert mpki(llc_misses=6) == {}


@pytest.mark.parametrize("point", [None, {"calling": "exitless"}, {"x": "\x1b[2J[bold]"}])
def test_the_screen_fits_and_gives_the_basis(point):
    taken = [runs("native", [1] * 3), runs("emulator", [2] * 3, point, counts={"ocalls": 7})]
    measurement = Measurement(
        machine=this_machine(),
        settings=taken[1].variant.backend.settings,
        command=["true"],
        results=make_entries(taken),
    )
    lines = [line.plain for line in screen_of(measurement)]
    text = " ".join(" ".join(lines).split())
    assert len(short_screen_of(measurement)) <= 24
    assert all(len(line) <= 80 and line.isprintable() for line in lines)
    assert all(part in text for part in ("2.00x", "emulated", "not measured on SGX", "OCALLs"))
    assert "MPKI" not in text
