"""Findings about calls: each with a real program that has the habit, and a twin that has not."""

import pytest

from enclavelab.core.units import MIB
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict

NO_FAST_PATH = ["clock_fast_path=false"]


@pytest.fixture(scope="module")
def habit(recorded, program):
    return lambda *arguments, static=False: recorded(program("habits", static=static), *arguments)


def test_raw_syscalls(habit, found, program):
    profile = habit("raw", 30_000, 1)
    finding = found(profile)["raw-syscalls"]
    assert finding.evidence[0].name == str(program("habits"))
    assert finding.evidence[0].detail.startswith("30,000 calls")
    values = resolve_settings().values
    trap_ns = values["aex_ns"] + values["host_signal_ns"] + values["ocall_ns"]
    assert finding.gain.cpu_seconds == pytest.approx(30_000 * trap_ns / 1e9, rel=0.01)
    assert not found(habit("raw", 30_000, 0))
    assert "raw-syscalls" not in found(profile, runtime="scone")


def test_a_static_programs_own_c_library_traps(habit, found):
    assert "dynamically" in found(habit("raw", 30_000, 0, static=True))["raw-syscalls"].fix


def test_clock_reads(habit, found):
    profile = habit("clocks", 50_000, 1)
    finding = found(profile, overrides=NO_FAST_PATH)["clock-reads"]
    assert finding.options == ["--set", "clock_fast_path=true"]
    before, after = predict(profile, resolve_settings(overrides=NO_FAST_PATH)), predict(profile)
    saved = before.enclave.seconds - after.enclave.seconds
    assert finding.gain.seconds == pytest.approx(saved, rel=0.05)
    assert not after.findings
    assert not found(habit("clocks", 50_000, 1000), overrides=NO_FAST_PATH)


def test_the_fast_path_is_not_offered_where_the_processor_lacks_it(habit, found):
    finding = found(habit("clocks", 100_000, 1), platform="skylake")["clock-reads"]
    assert (finding.options, finding.gain.at_most) == ([], True)


def test_yield_loop(habit, found):
    profile = habit("yields", 40_000, 1)
    finding = found(profile)["yield-loop"]
    assert finding.options == ["--set", "mock_yield=true"]
    after = predict(profile, resolve_settings(overrides=["mock_yield=true"]))
    assert finding.gain.slowdown == pytest.approx(after.slowdown.estimate)
    assert not after.findings
    assert not found(habit("yields", 40_000, 1000))


def test_a_manifest_key_is_only_for_gramine(habit, found):
    slow_exits = {"runtime": "sdk-port", "overrides": ["sdk_ocall_ns=20us"]}
    finding = found(habit("yields", 40_000, 1), **slow_exits)["yield-loop"]
    assert "manifest" not in finding.fix
    assert not finding.options


def test_small_writes_to_standard_output(habit, found):
    finding = found(habit("prints", MIB // 2, 16))["small-io"]
    assert finding.evidence[0].name == "write"
    assert finding.evidence[0].detail.startswith("32,770 calls of about 16 B")
    assert finding.security is None
    assert not found(habit("prints", MIB // 2, 65536))


@pytest.mark.parametrize(
    "arguments", [("raw", 30_000, 1), ("yields", 40_000, 1), ("prints", MIB // 2, 16)]
)
def test_a_vm_has_none_of_these_costs(habit, found, arguments):
    assert not found(habit(*arguments), platform="sev-snp")
