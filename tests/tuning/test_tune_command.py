"""`enclavelab tune` as a user runs it. The objective is a count of syscalls, which has no noise."""

import csv
import json
import signal
import subprocess

import optuna
import pytest

import servers
from enclavelab import tuning
from enclavelab.core.errors import BadInput
from enclavelab.jobs import read_job
from enclavelab.predict.comparing import compare
from enclavelab.report.csv import csv_text
from enclavelab.report.views import records_of
from enclavelab.results import read_result
from screens import screen_of
from support import ENCLAVELAB, enclavelab, eventually

SCRIPT = """
echo "$1 $2" >> runs
if [ "$2" = bad ]; then echo "no such mode" >&2; exit 3; fi
i=0; while [ $i -lt "$1" ]; do echo > /dev/null; i=$((i + 1)); done
if [ -e hold ] && [ "$(wc -l < runs)" -ge 3 ]; then : > held; exec sleep 100; fi
"""
JOB = """
[target]
command = ["sh", "work.sh", "{writes}", "{mode}"]
timeout = 200
[parameters]
%s
[tune]
minimize = "syscalls"
strategy = "random"
"""


def write_job(folder, parameters):
    (folder / "work.sh").write_text(SCRIPT)
    (folder / "job.toml").write_text(JOB % parameters)


def tune(folder, *arguments, status=0):
    done = enclavelab("tune", "job.toml", "--rounds", 3, *arguments, cwd=folder)
    assert done.returncode == status, done.stderr
    return done


def tune_here(folder, **arguments):
    """The same study, without the seconds that a new interpreter takes."""
    job = read_job(folder / "job.toml")
    return tuning.tune(job, study=folder / "job.study.db", rounds=3, **arguments)


def words(text):
    return " ".join(text.split())


def runs(folder):
    return (folder / "runs").read_text().splitlines()


def test_a_gain_is_confirmed_written_and_not_searched_for_twice(tmp_path):
    write_job(tmp_path, 'writes = [90, 10]\nmode = ["good", "bad"]')
    done = tune(tmp_path, "--budget", 4, "--json", "study.json")
    study = read_result(tmp_path / "study.json")
    assert (study.kind, study.basis) == ("study", "emulated")
    assert study.best == {"writes": 10, "mode": "good"}
    assert study.confirmation.gain.low > 2
    assert [step.trials for step in study.convergence] == [1, 2, 3, 4]
    assert "A real gain of" in done.stdout
    assert "2 trials: sh exited with status 3." in done.stdout
    assert done.stderr == ""
    assert "no such mode" in (tmp_path / study.failure_log).read_text()
    rows = list(csv.DictReader(csv_text(records_of(study)).splitlines()))
    assert [(row["node"], row["basis"]) for row in rows] == [("local", "emulated")] * 4

    assert read_job(tmp_path / study.run_command[2]).command()[2:] == ["10", "good"]
    with pytest.raises(BadInput, match="'study' cannot be compared"):
        compare(tmp_path / "study.json", tmp_path / "study.json")

    again = tune_here(tmp_path, budget=4)
    assert (again.resumed, again.trials) == (4, study.trials)


def test_no_gain_keeps_the_start_and_a_changed_job_needs_a_fresh_study(tmp_path):
    write_job(tmp_path, 'writes = [10, 90]\nmode = "good"')
    assert "No real gain" in "".join(map(str, screen_of(tune_here(tmp_path, budget=2))))

    write_job(tmp_path, 'writes = [10, 50]\nmode = "good"')
    with pytest.raises(BadInput, match="add --fresh"):
        tune_here(tmp_path, budget=2)
    study = json.loads(tune(tmp_path, "--budget", 2, "--fresh", "--json", "-").stdout)
    assert (study["best"], study["resumed"]) == ({"writes": 10}, 0)
    kept = optuna.get_all_study_summaries(f"sqlite:///{tmp_path}/job.study.db")
    assert {each.study_name: each.n_trials for each in kept} == {
        "emulator-random": 2,
        "emulator-random.2": 2,
    }


def test_sigterm_keeps_the_finished_trials(tmp_path):
    write_job(tmp_path, 'writes = [1, 2, 3, 4]\nmode = "good"')
    (tmp_path / "hold").touch()
    command = [*ENCLAVELAB, "tune", "job.toml", "--budget", "4", "--json", "study.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert eventually((tmp_path / "held").exists)
        finally:
            process.send_signal(signal.SIGTERM)
        screen = process.communicate()[0]
    assert process.returncode == 130
    assert "Run the same command to resume." in words(screen)
    stopped = read_result(tmp_path / "study.json")
    assert (stopped.interrupted, len(stopped.trials), stopped.files) == (True, 2, [])

    (tmp_path / "hold").unlink()
    study = tune_here(tmp_path, budget=4)
    assert (study.resumed, len(study.trials)) == (2, 4)
    assert runs(tmp_path)[3] == runs(tmp_path)[2]
    assert len(set(runs(tmp_path)[:5])) == 4


def test_a_failing_start_stops_at_once(tmp_path):
    write_job(tmp_path, 'writes = [1, 2]\nmode = ["bad", "good"]')
    done = tune(tmp_path, status=1)
    assert "The starting configuration failed" in done.stderr
    assert "no such mode" in done.stderr
    assert runs(tmp_path) == ["1 bad"]


def test_redis_gets_a_curve_for_the_start_and_the_winner(public_path, free_port):
    servers.redis(public_path, free_port)
    job = public_path / "job.toml"
    text = job.read_text().replace('"20000"', '"500"').replace('"50"]', '"2", "-P", "{depth}"]')
    job.write_text(f"{text}[parameters]\ndepth = [1, 20]\n")
    arguments = ["--minimize", "syscalls", "--strategy", "random", "--budget", 2]
    done = tune(public_path, *arguments, "--json", "study.json")
    study = read_result(public_path / "study.json")
    assert study.best == {"depth": 20}
    points = study.load_curve.points
    assert [point.side for point in points] == ["start", "winner"] * 6
    assert [point.level for point in points[::2]] == [1, 2, 3, 5, 9, 16]
    assert all(point.throughput > 0 and "p99" in point.latency for point in points)
    assert "the rising load" in done.stdout


def test_an_unknown_metric_and_an_xml_file_are_bad_input(tmp_path):
    write_job(tmp_path, 'writes = [1, 2]\nmode = "good"')
    with pytest.raises(BadInput, match="no metric 'secnds'"):
        tune_here(tmp_path, on="native", minimize="secnds")
    done = enclavelab("tune", "conf.xml", cwd=tmp_path)
    assert (done.returncode, "--import conf.xml" in done.stderr) == (2, True)


def test_when_nothing_keeps_the_limits_nothing_is_written(tmp_path):
    write_job(tmp_path, 'writes = [90, 10]\nmode = "good"')
    done = tune(tmp_path, "--budget", 2, "--limit", "syscalls < 1", "--json", "s.json", status=3)
    study, screen = read_result(tmp_path / "s.json"), words(done.stdout)
    assert study.closest[0].value == min(trial.value for trial in study.trials)
    assert all(text in screen for text in ("closest trial gave", "writes = 10", "add --fresh"))
    assert not (tmp_path / "job.tuned").exists()

    trials = [each.model_copy(update={"node": f"n{each.number}"}) for each in study.trials]
    spread = study.model_copy(update={"trials": trials, "speeds": {"n0": 1, "n1": 0.5}})
    assert "n1: 1 trial, speed 0.5" in "".join(map(str, screen_of(spread)))


def test_optimize_takes_a_duration():
    assert tuning.optimize(lambda c: c["x"], {"x": [1, 2]}, "random", "1h").best == {"x": 2}
