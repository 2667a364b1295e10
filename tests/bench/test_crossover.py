import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enclavelab.research.suite.analysis.crossover import crossovers, find_tie
from enclavelab.results.measurement import Entry, Measurement, Sample

COUNTS = st.sets(st.integers(1, 10**7), min_size=2, max_size=12)


@settings(derandomize=True, deadline=None)
@given(COUNTS, st.floats(0.1, 10), st.floats(1e-6, 1e-5), st.floats(0, 1e-7), st.integers(0, 10**7))
def test_two_lines_tie_where_they_meet(counts, base, ecall, call, before):
    meeting = before + 0.5
    port = {count: base + count * (call + ecall) for count in counts}
    shim = {count: base + count * call + meeting * ecall for count in counts}
    tie, note = find_tie(port, shim)
    if min(counts) < meeting < max(counts):
        assert tie.ecalls == pytest.approx(meeting)
        assert tie.ecalls_per_second == pytest.approx(meeting / (base + meeting * (call + ecall)))
        assert not note
    else:
        assert tie is None
        assert ("never faster" if meeting < min(counts) else "always faster") in note


def test_noise_gives_the_last_tie_and_says_so():
    tie, note = find_tie({1: 1, 2: 3, 4: 1, 8: 3}, dict.fromkeys((1, 2, 4, 8), 2))
    assert tie.ecalls == 6
    assert "changes 3 times" in note


def test_a_port_that_overtakes_has_no_tie():
    tie, note = find_tie({1: 3, 2: 1}, {1: 2, 2: 2})
    assert tie is None
    assert "faster with the most" in note


def sweep(on, basis, form, loops, curve):
    return [
        Entry(
            name="",
            on=on,
            basis=basis,
            workload="port/combined",
            form=form,
            point={"outside_loops": loops, "ints_per_read": str(1000 // calls)},
            command=[],
            target_processors=[],
            load_processors=[],
            samples=[
                Sample(order=0, seconds=each, cpu_seconds=0, extra={"kernel_calls": calls})
                for each in (seconds, seconds, 99)
            ],
        )
        for calls, seconds in curve.items()
    ]


def test_a_port_meets_only_the_shim_of_its_own_sweep_and_basis():
    port = {10: 1, 1000: 100}
    entries = [
        *sweep("native", "native", "whole", "1", {10: 2, 1000: 2}),
        *sweep("native", "native", "ported", "1", port),
        *sweep("emulator", "emulated", "whole", "1", {10: 5, 1000: 5}),
        *sweep("emulator", "emulated", "ported", "1", port),
        *sweep("emulator", "emulated", "whole", "2", {10: 8, 1000: 8}),
        *sweep("emulator", "emulated", "ported", "2", port),
        *sweep("emulator", "emulated", "ported", "3", port),
        *sweep("gramine-sgx", "hardware", "whole", "1", {10: 3, 1000: 3}),
        *sweep("sgx-sdk", "hardware", "ported", "1", port),
    ]
    found = crossovers(Measurement.model_construct(results=entries))
    assert [(c.on, c.shim_on, c.point["outside_loops"], round(c.tie.ecalls)) for c in found] == [
        ("emulator", "emulator", "1", 50),
        ("emulator", "emulator", "2", 80),
        ("sgx-sdk", "gramine-sgx", "1", 30),
    ]
