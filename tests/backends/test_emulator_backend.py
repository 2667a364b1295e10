import json
import os
import sys
from time import monotonic
from types import SimpleNamespace

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Launch, run_job
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import take_sample
from enclavelab.measure.backends import emulator
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.processes.counters import SOFTWARE, Event, can_count
from enclavelab.processes.spec import check_store_bypass_control
from enclavelab.runtimes.backend import Totals

PAGE_FAULTS = Event(SOFTWARE, 2)
ONE_PROCESSOR = Launch(target_cpus=[min(os.sched_getaffinity(0))])


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"cpu_speed": 2}, {}, "cannot be emulated"),
        ({"calling": "sse-software"}, {"launch": ONE_PROCESSOR}, "core of its own"),
        ({"overrides": ["store_bypass_share=0.1"]}, {"ssbd": True}, "twice"),
    ],
)
def test_what_cannot_be_emulated_is_refused(settings, options, message):
    with pytest.raises(BadInput, match=message):
        open_backend("emulator", resolve_settings(**settings), **options)


def test_the_model_is_given_this_machines_processors():
    values = open_backend("emulator", launch=ONE_PROCESSOR).settings.values
    assert (values["cores"], values["smt"]) == (1, 1)


def test_ssbd_is_real_on_the_emulator_only():
    try:
        check_store_bypass_control()
    except BadInput as error:
        pytest.skip(error.cause)
    job = command(["grep", "Store_Bypass", "/proc/self/status"])
    backend = open_backend("emulator", launch=Launch(output="capture"), ssbd=True)
    with backend.session(job) as session:
        assert "mitigated" in run_job(job, session.launch).output
        assert session.totals().added_cpu_seconds["store_bypass"] == 0
    assert not open_backend("native", ssbd=True).launch.ssbd


def test_counted_misses_are_charged_while_the_job_runs():
    events = {"llc_misses": PAGE_FAULTS}
    if not can_count("llc_misses", events):
        pytest.skip("perf_event_open is not allowed here")
    settings = resolve_settings(overrides=["cache_miss_ns=100"])
    backend = open_backend("emulator", settings, launch=Launch(events=events))
    script = "import time\nfor _ in range(30): time.sleep(0.01)"
    sample = take_sample(command([sys.executable, "-IS", "-c", script]), backend)
    assert sample.counters["llc_misses"] > 0
    assert sample.added_cpu_seconds["memory"] >= sample.counters["llc_misses"] / 2 * 100e-9
    assert not any("memory encryption" in note for note in backend.estimated())


def test_without_the_counter_memory_is_said_to_be_estimated():
    backend = open_backend("emulator", launch=Launch(events={}))
    assert any("memory encryption" in note for note in backend.estimated())


@pytest.mark.parametrize("wanted", [False, True])
def test_start_up_is_waited_out_only_on_request(monkeypatch, wanted):
    waits = []
    monkeypatch.setattr(emulator, "time", SimpleNamespace(sleep=waits.append, monotonic=monotonic))
    sample = take_sample(command(["true"]), open_backend("emulator", wait_startup=wanted))
    assert sample.startup_seconds > 0
    assert sum(waits) == pytest.approx(sample.startup_seconds if wanted else 0)


@pytest.mark.parametrize("flag", ["sampling_stopped", "escaped_children"])
def test_a_gap_in_the_emulation_is_a_warning(flag):
    totals = json.loads(open_backend("emulator")._begin().totals()) | {flag: 1}
    run = emulator._EmulatedRun(
        command(["true"]), SimpleNamespace(totals=lambda: json.dumps(totals))
    )
    assert run.totals().warnings == (emulator._WARNINGS[flag],)


def test_a_window_is_a_difference_but_keeps_the_peaks():
    before = Totals({"ocalls": 3}, {"copies": 1.0}, peak_workers=1)
    after = Totals({"ocalls": 10}, {"copies": 1.5}, peak_workers=4)
    assert after.since(before) == Totals({"ocalls": 7}, {"copies": 0.5}, peak_workers=4)
