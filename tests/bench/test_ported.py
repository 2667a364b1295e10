"""Under the emulator, a ported workload pays for its inside and its crossings, and nothing else."""

import json
import subprocess

import pytest

from emulation import Run, emulate, quick
from enclavelab.core.errors import BadInput
from enclavelab.core.programs import workloads_path
from enclavelab.core.units import MIB
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import Settings
from enclavelab.runtimes.backend import Totals

CROSS = [workloads_path(), "boundary", "cross"]
OWN_ECALLS = 2
"""Making the kernel, and destroying it."""


def port(setup: str = "exit", **overrides: float | str) -> Settings:
    return quick(setup, "sdk-port", **overrides)


def attempt(settings: Settings, form: str, **arguments: int) -> Run:
    words = [f"{name}={value}" for name, value in arguments.items()]
    return emulate(settings, *CROSS, f"form={form}", *words, ported=True)


def cross(settings: Settings, form: str = "ported", **arguments: int) -> Totals:
    run = attempt(settings, form, **arguments)
    assert run.status == 0, run.output
    return run.totals


@pytest.mark.parametrize("form", ["whole", "ported", "switchless"])
def test_each_form_verifies_natively(form):
    words = [f"form={form}", "threads=3", "ecalls=50", "ocalls=2", "bytes=5000"]
    line = subprocess.run([*CROSS, *words], capture_output=True, check=True, timeout=60).stdout
    assert json.loads(line)["operations"] == 150


@pytest.mark.parametrize("threads", [1, 3])
def test_each_crossing_is_counted_and_charged(threads):
    settings = port(ecall_ns="3us", sdk_ocall_ns="2us", refill_ns="0ns")
    totals = cross(settings, threads=threads, ecalls=500, ocalls=2, bytes=3000)
    ecalls, ocalls = 500 * threads + OWN_ECALLS, 1000 * threads
    counts = totals.counts
    assert (counts["ecalls"], counts["ocalls"]) == (ecalls, ocalls)
    assert counts["exits"] == ecalls + ocalls
    assert totals.added_cpu_seconds["transitions"] == pytest.approx(ecalls * 3e-6 + ocalls * 2e-6)


def test_an_ecall_is_really_paid_for():
    # Load can only lengthen this.
    run = attempt(port(ecall_ns="1ms"), "ported", ecalls=100)
    assert json.loads(run.output)["seconds"] > 0.09


def test_work_inside_pays_a_refill_of_at_most_the_platforms():
    totals = cross(port(ecall_ns="0ns", refill_ns="5us"), ecalls=200, bytes=100_000)
    assert 0 < totals.added_cpu_seconds["transitions"] < (200 + OWN_ECALLS) * 5e-6


def test_a_program_that_never_enters_pays_nothing():
    totals = cross(port("paging"), "whole", ocalls=1, inside_bytes=24 * MIB, sweeps=2)
    assert totals.counts["syscalls"] > 1000
    assert totals.counts["ocalls"] == totals.counts["epc_evictions"] == 0
    assert not any(totals.added_cpu_seconds.values())


def test_only_enclave_memory_is_paged():
    outside = cross(port("paging"), ecalls=0, outside_bytes=32 * MIB, sweeps=3)
    inside = cross(port("paging"), ecalls=0, inside_bytes=32 * MIB, sweeps=3)
    assert outside.counts["epc_evictions"] == outside.counts["epc_first_uses"] < 100
    assert outside.added_cpu_seconds["paging"] == 0
    assert inside.counts["epc_evictions"] > 2 * 32 * MIB / 4096
    assert inside.added_cpu_seconds["paging"] == pytest.approx(
        (inside.counts["epc_load_backs"] - inside.counts["epc_first_uses"]) * 1e-6
    )
    assert inside.added_cpu_seconds["memory"] > 10 * outside.added_cpu_seconds["memory"]


def test_start_up_follows_the_enclaves_heap():
    settings = port(build_page_ns="1us")
    outside = cross(settings, ecalls=0, outside_bytes=16 * MIB)
    inside = cross(settings, ecalls=0, inside_bytes=16 * MIB)
    assert inside.enclave_bytes - outside.enclave_bytes == pytest.approx(16 * MIB, rel=0.02)
    assert inside.startup_seconds - outside.startup_seconds == pytest.approx(4096e-6, rel=0.02)


def test_a_switchless_call_is_handed_over_or_falls_back():
    settings = port("switchless", handover_ns="1us", retries_before_fallback=20_000)
    totals = cross(settings, "switchless", ecalls=100, ocalls=1)
    counts = totals.counts
    assert (counts["ecalls"], counts["ocalls"]) == (100 + OWN_ECALLS, 100)
    assert totals.added_cpu_seconds["polling"] == pytest.approx((200 - counts["fallbacks"]) * 1e-6)
    assert counts["exits"] >= counts["fallbacks"] + OWN_ECALLS


def test_the_form_must_match_the_calling_mode():
    run = attempt(port(), "switchless")
    assert run.status == 1
    assert "calling=switchless" in run.output


def test_glue_in_a_whole_program_makes_no_ecalls():
    run = emulate(quick("exit"), *CROSS, "form=ported")
    assert run.status == 0
    assert "ecalls" not in run.totals.counts


@pytest.mark.parametrize(("setup", "runtime"), [("exit", "gramine"), ("exitless", "sdk-port")])
def test_other_runtimes_and_modes_are_refused(setup, runtime):
    with pytest.raises(BadInput, match=r"ported program|exitless"):
        open_backend("emulator", quick(setup, runtime), ported=True)
