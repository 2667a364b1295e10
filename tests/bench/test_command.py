"""The command itself, mostly on job files that count their own runs."""

import csv
import json
import os
import signal
import subprocess
from dataclasses import replace

import pytest

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Outcome, Target
from enclavelab.measure import Variant, measure_variants
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import SettingOptions
from enclavelab.research.suite.kernels import read_figures
from enclavelab.research.suite.running import bench, planned, run_plan
from enclavelab.research.suite.selection import all_workloads, choose_forms, select
from enclavelab.research.suite.workload import Case, Workload, footprint
from enclavelab.results import read_result
from enclavelab.results.measurement import Sample
from support import ENCLAVELAB, eventually

NATIVE = ["--on", "native", "--warmup", "0"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def job_file(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"[target]\ncommand = {json.dumps(['sh', '-c', script])}\n")


def add_workload(monkeypatch, name, *cases, **fields):
    monkeypatch.setitem(all_workloads(), name, Workload(name, "nothing", lambda _: cases, **fields))


def trivial(**fields):
    return Case(Job(target=Target(command=["true"], stdin=os.devnull)), **fields)


@pytest.mark.parametrize("epc", [1 << 20, 93 << 20, 64 << 30])
def test_sizes_straddle_any_epc(epc):
    assert footprint("low", epc) < 0.7 * epc
    assert footprint("medium", epc) == epc
    assert footprint("high", epc) > 1.3 * epc


def test_names_groups_and_globs_choose_each_workload_once():
    gauge = [name for name in all_workloads() if name.startswith("gauge/")]
    assert [each.name for each in select(["gauge", "gauge/e*", "gauge/"])] == gauge
    assert [each.name for each in select(["*/empty"])] == ["gauge/empty"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["gauge/emty"], "Did you mean 'gauge/empty'?"),
        (["empty"], "Did you mean 'gauge/empty'?"),
        (["guage"], "Did you mean 'gauge'?"),
        (["gauge/empty", "--size", "hihg"], "Did you mean 'high'?"),
        (["gauge/empty", "--ported"], "gauge/empty: it has no ported form"),
        (["--ported", "--on", "gramine-direct"], "runs only whole programs"),
        (["--on", "sgx-sdk"], "Add --ported"),
        (["--ported", "--calling", "exitless"], "no exitless calls"),
        (["gauge/btree", "--epc", "4096G"], "of memory"),
        (["gauge/empty", "--json", "-", "--csv", "-"], "both write"),
        (["gauge/empty", "--csv", "nowhere/out.csv"], "no folder"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(arguments, said, capsys, tmp_path):
    assert run(["bench", *arguments]) == 2
    assert said in capsys.readouterr().err
    assert not list((tmp_path / "tmp").iterdir())


def test_a_case_beyond_the_disk_is_refused(monkeypatch, capsys):
    add_workload(monkeypatch, "test/disk", trivial(disk_bytes=1 << 60))
    assert run(["bench", "test/disk"]) == 2
    assert "Set TMPDIR" in capsys.readouterr().err


def test_quick_plans_every_form_of_every_workload_on_both_backends():
    with planned(quick=True) as plan:
        variants = [step.variant for stage in plan.stages for step in stage.steps]
    skipped = {each.workload for each in plan.skipped}
    assert {(v.labels["workload"], v.labels["form"], v.backend.name) for v in variants} == {
        (name, form, on)
        for name, workload in all_workloads().items()
        for form in workload.forms
        for on in ("native", "emulator")
        if name not in skipped
    }
    assert len({each.name for each in variants}) == len(variants)
    assert (plan.runs, plan.warmup, plan.settings.platform) == (1, 0, "coffee-lake")
    assert plan.settings.values["epc_bytes"] == 16 << 20


def test_a_given_epc_and_switchless_calls_reach_a_ported_case():
    settings = SettingOptions(calling="switchless", epc="6M")
    with planned(["gauge/btree"], settings, ported=True, sizes=["medium"], quick=True) as plan:
        native, emulated = (step.variant for step in plan.stages[0].steps)
    assert emulated.baseline == native.name
    assert emulated.labels["footprint_bytes"] == pytest.approx(6 << 20, rel=0.01)
    assert "form=switchless" in emulated.job.command()
    assert emulated.backend.options.ported
    assert emulated.backend.settings.runtime == "sdk-port"
    assert emulated.backend.settings.calling == "switchless"


def test_cases_that_differ_only_in_settings_share_a_native_run(monkeypatch):
    case = trivial(point={"threads": "2", "calling": "exit"})
    twin = replace(case, point={**case.point, "calling": "exitless"})
    add_workload(monkeypatch, "test/twins", case, replace(twin, changes={"calling": "exitless"}))
    with planned(["test/twins"]) as plan:
        native, *emulated = (step.variant for step in plan.stages[0].steps)
    assert native.point == {"threads": "2"}
    assert [each.backend.settings.calling for each in emulated] == ["exit", "exitless"]
    assert {each.baseline for each in emulated} == {native.name}


def test_a_wrong_answer_fails_the_run_and_loses_nothing_else(monkeypatch, capsys):
    wrong = Target(command=["sh", "-c", "echo 2 + 2 gave 5; exit 1"], stdin=os.devnull)
    add_workload(monkeypatch, "test/wrong", Case(Job(target=wrong)))
    add_workload(monkeypatch, "test/absent", trivial(), programs=("no-such-server",))
    assert run(["bench", "test", "gauge/empty", "--quick", *NATIVE, "--json", "out.json"]) == 1
    shown = capsys.readouterr()
    assert "2 + 2 gave 5" in shown.err
    assert "test/absent: no-such-server is not installed" in shown.out
    assert "small version" in shown.out
    wrong, empty = read_result("out.json").results
    assert (wrong.workload, len(wrong.samples), len(wrong.failures)) == ("test/wrong", 0, 1)
    assert (empty.workload, empty.form, len(empty.samples)) == ("gauge/empty", "whole", 1)


def test_figures_are_read_from_a_long_line_among_a_runtime_s_messages():
    line = {"workload": "a/b", **{f"figure_{n}": n for n in range(99)}}
    text = json.dumps(line | {"seconds": 0.5, "operations": 10})
    outcome = Outcome(0, 0, 1, 0, None, raw_output=f"warning: {text}\n" + "statistics\n" * 30)
    sample = read_figures(Sample(order=0, seconds=2, cpu_seconds=2), outcome)
    assert (sample.seconds, sample.whole_seconds, sample.throughput) == (0.5, 2, 20)
    assert sample.extra["figure_98"] == 98
    with pytest.raises(JobFailed, match="no figures"):
        read_figures(sample, replace(outcome, raw_output=text[:-5]))


def test_a_folder_of_jobs_is_a_suite_and_its_names_stay_text_in_csv(tmp_path):
    job_file(tmp_path / "=sum" / "a.toml", "echo >> ran")
    job_file(tmp_path / "=sum" / "b.toml", "exit 3")
    assert run(["bench", "=sum", "--dry-run"]) == 0
    assert not (tmp_path / "=sum" / "ran").exists()
    assert run(["bench", "=sum", *NATIVE, "--runs", "2", "--csv", "out.csv"]) == 1
    with open("out.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["workload"] for row in rows] == ["'=sum/a.toml"] * 2 + ["'=sum/b.toml"] * 2
    assert all(float(row["seconds"]) > 0 and row["basis"] == "native" for row in rows[:2])
    assert all("status 3" in row["failure"] and not row["seconds"] for row in rows[2:])
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_with_no_sample_lost_or_repeated(stop, tmp_path):
    job_file(tmp_path / "a.toml", "echo >> a")
    job_file(tmp_path / "b.toml", "echo >> b; [ $(wc -l < b) != 2 ] || { touch stuck; sleep 60; }")
    command = [*ENCLAVELAB, "bench", "a.toml", "b.toml", *NATIVE, "--runs", "3"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        assert eventually((tmp_path / "stuck").exists)
        process.send_signal(stop)
    (journal,) = (tmp_path / "cache/enclavelab/bench").iterdir()
    kept = [json.loads(line)["seconds"] for line in journal.read_text().splitlines()]
    with journal.open("a") as file:
        file.write('{"order": 4, "seco')

    def again(runs):
        return bench(["a.toml", "b.toml"], on=["native"], runs=runs, warmup=0)

    assert again(1).resumed == 0
    result = again(3)
    samples = [sample for entry in result.results for sample in entry.samples]
    assert result.resumed == 4
    assert [sample.order for sample in samples] == list(range(6))
    assert [sample.seconds for sample in samples[:4]] == kept
    assert [len((tmp_path / name).read_text()) for name in "ab"] == [3 + 1, 2 + 1 + 2]
    assert not journal.exists()
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(("changed", "resumed"), [("count", 1), ("data", 0)])
def test_runs_from_before_a_data_file_changed_are_not_resumed(changed, resumed, tmp_path):
    (tmp_path / "data").write_text("first")
    stick = "[ $(wc -l < count) != 2 ] || { touch stuck; sleep 60; }"
    job_file(tmp_path / "a.toml", f"cat data; echo >> count; {stick}")
    command = [*ENCLAVELAB, "bench", "a.toml", *NATIVE, "--runs", "2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        assert eventually((tmp_path / "stuck").exists)
        process.terminate()
    (tmp_path / changed).write_text("\n\n\n")
    assert bench(["a.toml"], on=["native"], runs=2, warmup=0).resumed == resumed


@pytest.mark.parametrize("calling", ["exitless", "switchless"])
def test_a_calling_mode_that_the_form_lacks_is_refused(calling):
    with pytest.raises(BadInput, match=f"no {calling} calls"):
        choose_forms(["ported"], False, calling)


@pytest.mark.parametrize(
    ("bases", "basis"),
    [(["hardware", "hardware"], "hardware"), (["no-enclave", "hardware"], "no-enclave")],
)
def test_resumed_samples_keep_their_basis(bases, basis):
    variant = Variant("case", trivial().job, open_backend("native"))
    finished = {
        order: Sample(order=order, basis=each, seconds=1, cpu_seconds=1)
        for order, each in enumerate(bases)
    }
    result = measure_variants([variant], runs=2, warmup=0, finished=finished)
    assert result.results[0].basis == basis


def test_samples_outlive_a_result_that_cannot_be_saved():
    def full_disk(_):
        raise OSError("no space")

    with planned(["gauge/empty"], on=["native"], quick=True) as plan:
        with pytest.raises(OSError, match="no space"):
            run_plan(plan, save=full_disk)
        assert run_plan(plan).resumed == 1
