"""What the real runtimes' backends share: the cache, the recording, and the evidence."""

import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Launch, Outcome
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import measure, take_sample
from enclavelab.measure.sampling import make_sample
from enclavelab.platforms import resolve_settings
from enclavelab.processes.call_timer import Calls
from enclavelab.processes.kprobes import EpcProbes
from enclavelab.runtimes.backend import Options, Totals
from enclavelab.runtimes.launching import evidence
from enclavelab.runtimes.launching.base import Prepared, RealRuntime
from enclavelab.runtimes.launching.rehearsal import rehearse
from enclavelab.runtimes.launching.watch import Paging


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    return tmp_path / "job"


def test_a_build_lasts_as_long_as_its_content(folder):
    def build(recipe="a"):
        return cached("test", recipe, lambda _: [folder])

    (folder / "input").write_text("1")
    first = build()
    (folder / "input").write_text("1")
    assert build() == first != build("b")
    (folder / "input").write_text("2")
    second = build()
    (folder / "new").touch()
    assert len({first, second, build()}) == 3
    assert first.exists()  # something may be running from it


def test_builds_at_once_are_one_build():
    made = []

    def make(place):
        made.append(place)
        time.sleep(0.05)
        return []

    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(lambda _: cached("test", 1, make), range(4)))
    assert [*results] == made


def test_an_interrupted_build_is_made_again():
    killed = cached("test", 1, lambda _: [])
    (killed / "inputs.json").unlink()
    assert cached("test", 1, lambda _: []) != killed
    assert not killed.exists()


def test_a_job_is_recorded_again_once_its_input_changes(folder, monkeypatch):
    (folder / "read").write_text("1")
    (folder / "log").write_text("earlier")
    job = command(["sh", "-c", "cat read >> log"])

    def recording():
        return rehearse(job, Launch(), no_progress).path

    first = recording()
    (folder / "log").write_text("what it only writes does not matter")
    assert recording() == first
    (folder / "read").write_text("2")
    second = recording()
    monkeypatch.setenv("INPUT", "other")
    assert len({first, second, recording()}) == 3


def test_a_recording_does_not_depend_on_a_folder_that_the_job_only_starts_in(folder):
    job = command(["true"])
    first = rehearse(job, Launch(), no_progress).path
    (folder / "unrelated").touch()
    assert rehearse(job, Launch(), no_progress).path == first


def test_a_rehearsal_leaves_the_files_as_they_were(folder):
    (folder / "input").write_text("data")
    job = command(["sh", "-c", "cat input > output; rm input"])
    uses = {use.path: use for use in rehearse(job, Launch(), no_progress).files}
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"input": "data"}
    read, made = uses[f"{folder}/input"], uses[f"{folder}/output"]
    assert (read.created, read.removed, read.size, made.created) == (False, True, 4, True)


def test_a_job_is_recorded_again_once_other_files_are_there(folder):
    (folder / "listed").mkdir()
    job = command(["sh", "-c", "ls listed >> log"])

    def recording():
        return rehearse(job, Launch(), no_progress).path

    first = recording()
    (folder / "listed" / "new").touch()
    second = recording()
    (folder / "log").write_text("it need not be created now")
    third = recording()
    assert len({first, second, third}) == 3
    assert recording() == third


class Plain(RealRuntime):
    def prepare(self, job, progress):
        return Prepared(job.command())

    def in_enclave(self, log):
        return "enclave" in log or None


def test_hardware_needs_evidence_from_every_run(folder, monkeypatch):
    (folder / "device").touch()
    monkeypatch.setattr(evidence, "DEVICES", (folder / "device",))
    backend = Plain("plain", resolve_settings(), Options(Launch(output="capture")))
    shown, silent = command(["sh", "-c", "echo enclave >&2"]), command(["true"])
    take_sample(shown, backend)
    assert backend.basis == "hardware"
    assert "may have simulated" in take_sample(silent, backend).warnings[-1]
    take_sample(shown, backend)
    assert backend.basis == "no-enclave"


def test_a_mapping_of_the_device_is_evidence(folder):
    (device := folder / "device").write_bytes(bytes(4096))
    assert not evidence.maps_enclave([os.getpid()], device)
    with device.open("r+b") as file, mmap.mmap(file.fileno(), 0):
        assert evidence.maps_enclave([os.getpid()], device)


def test_start_up_is_taken_out_of_a_run_that_outlasts_it():
    outcome = Outcome(0, 0, 3 * 10**9, 2.0, None)
    totals = Totals({"epc_faults": 4}, startup_cpu_seconds=0.5, event_seconds={"epc_faults": 1})
    sample = make_sample(outcome, totals, startup_in_window=1)
    assert (sample.seconds, sample.cpu_seconds) == (2, 1.5)
    assert sample.event_latency_seconds == {"epc_faults": 0.25}
    lost = make_sample(outcome, totals, startup_in_window=4)
    assert (lost.seconds, lost.cpu_seconds, len(lost.warnings)) == (3, 2, 1)


def test_a_manifest_needs_a_real_runtime():
    with pytest.raises(BadInput, match="Only a real runtime"):
        measure(command(["true"]), manifest="app.manifest")


def test_a_window_has_the_paging_latency_of_its_own_calls():
    readings = iter([Calls(10, 10, 10_000), Calls(1010, 110, 510_000)])
    paging = Paging(EpcProbes(timer=SimpleNamespace(totals=lambda: {"epc_faults": next(readings)})))
    before, after = paging.added_to(Totals()), paging.added_to(Totals())
    window = after.since(before)
    assert window.counts == {"epc_faults": 1000}
    assert window.event_seconds["epc_faults"] == pytest.approx(1000 * 5e-6)
