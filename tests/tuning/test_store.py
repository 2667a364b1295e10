import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, IntDistribution

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.tuning import Budget, optimize
from enclavelab.tuning.search.loop import TrialSearch
from enclavelab.tuning.search.space import Space, dimension_of
from enclavelab.tuning.search.trials import Evaluation
from enclavelab.tuning.storage.store import LOAD_PLACE, StudyStore, open_store
from enclavelab.tuning.strategies.registry import strategy_names

GRID = {"x": range(0, 100, 5), "y": range(30), "on": [False, True]}
START = {"x": 0, "y": 0, "on": False}
KILLED = f"""
import os, signal, sys
from enclavelab.tuning import optimize

calls = []

def measure(config):
    print(config, flush=True)
    calls.append(config)
    if len(calls) == 7:
        os.kill(os.getpid(), signal.SIGKILL)
    return 1.0 + config["x"] + config["y"]

optimize(measure, {GRID}, sys.argv[1], 12, start={START}, storage=sys.argv[2])
"""


class Measure:
    def __init__(self, interrupt_at=None):
        self.calls, self.interrupt_at = [], interrupt_at

    def __call__(self, config):
        self.calls.append(config)
        if len(self.calls) == self.interrupt_at:
            raise KeyboardInterrupt
        return 1.0 + config["x"] + config["y"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "study.db"


def run(storage, measure=None, **changes):
    options = {"space": GRID, "strategy": "random", "budget": 3, "start": START, **changes}
    return optimize(measure or Measure(), storage=storage, **options)


def search_in(file, evaluate, trials, fingerprint=None):
    space = Space(tuple(dimension_of(*item) for item in GRID.items()))
    with open_store(file, "optimize", fingerprint or {}) as store:
        return TrialSearch(
            evaluate, space, START, strategy="random", budget=Budget(trials), store=store
        ).run()


def study_in(file):
    return optuna.load_study(study_name="optimize", storage=f"sqlite:///{file}")


@pytest.mark.parametrize("strategy", ["seqsa", "bayes"])
def test_after_kill_9_only_the_trial_in_flight_runs_again(file, strategy):
    command = [sys.executable, "-c", KILLED, strategy, file]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    before = killed.stdout.splitlines()
    result = run(file, measure := Measure(), strategy=strategy, budget=12)
    after = list(map(str, measure.calls))
    assert (len(after), after[0]) == (6, before[6])
    assert [str(trial.config) for trial in result.trials] == before[:6] + after


@pytest.mark.parametrize("strategy", strategy_names())
def test_ctrl_c_then_a_larger_budget_continue_the_study(file, strategy):
    first = run(file, Measure(interrupt_at=6), strategy=strategy, budget=8)
    assert (first.interrupted, len(first.trials)) == (True, 5)
    second = run(file, strategy=strategy, budget=8)
    unbroken = run(None, strategy=strategy, budget=8)
    assert [t.config for t in second.trials] == [t.config for t in unbroken.trials]
    third = run(file, measure := Measure(), strategy=strategy, budget=11)
    assert (third.trials[:8], len(measure.calls)) == (second.trials, 3)


def test_a_finished_study_comes_back_whole_without_running_anything(file):
    def evaluate(config, site):
        if config["on"]:
            return Evaluation(error="It crashed.", log="out of memory ✗")
        return Evaluation(config["x"], {"p99": 0.5}, ("p99 < 5ms",) * (config["x"] > 50))

    first, again = search_in(file, evaluate, 12), search_in(file, pytest.fail, 12)
    assert (again.trials, again.recommendations) == (first.trials, first.recommendations)
    assert "out of memory ✗" in {trial.evaluation.log for trial in again.trials}
    assert study_in(file).best_params == first.best


def test_a_trial_whose_result_was_written_is_not_repeated(file, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(StudyStore, "_close", lambda *_: None)
        run(file)
    run(file, pytest.fail)
    assert {trial.state.name for trial in study_in(file).trials} == {"COMPLETE"}


def test_optuna_reads_the_study_and_samples_from_it(file):
    result = run(file, budget=12, minimize=True, start={**START, "x": 50})
    study = study_in(file)
    assert (study.best_params, study.best_value) == (result.best, result.value)
    distributions = study.trials[0].distributions
    assert distributions["x"] == IntDistribution(0, 95, step=5)
    assert distributions["on"] == CategoricalDistribution([False, True])
    assert study.ask(distributions).params["x"] in GRID["x"]
    with pytest.raises(BadInput, match="trials that enclavelab did not run"):
        run(file)


def test_what_changed_is_named_and_the_study_is_kept(file):
    run(file)
    for changes, cause in [
        ({"seed": 1}, "seed was 0 and is 1"),
        ({"strategy": "seqsa"}, "strategy was random and is seqsa"),
        ({"minimize": True}, "direction was maximize and is minimize"),
        ({"space": {**GRID, "y": range(31)}}, "parameter y"),
        ({"start": {**START, "x": 5}}, "start of x was 0 and is 5"),
        ({"constraints": ["x < 50"]}, "constraints"),
    ]:
        with pytest.raises(BadInput, match=f"{cause}.*\nUndo that"):
            run(file, **changes)
    with pytest.raises(BadInput, match="target command was not set and is redis"):
        search_in(file, pytest.fail, 3, {"target command": "redis"})
    assert len(run(file, pytest.fail).trials) == 3


def test_a_study_whose_start_failed_begins_afresh(file):
    with pytest.raises(JobFailed):
        run(file, lambda _: None)
    assert all(trial.score for trial in run(file, seed=1).trials)


def test_one_study_has_one_search_at_a_time(file):
    with open_store(file, "optimize", {}):
        with pytest.raises(BadInput, match="Another search is running"):
            run(f"sqlite:///{file}")
        assert len(run(file, name="other").trials) == 3


def test_a_newer_format_is_refused(file):
    run(file)
    study_in(file).set_user_attr("enclavelab", {"format": 2})
    with pytest.raises(BadInput, match="newer enclavelab"):
        run(file)


def test_files_that_are_not_studies_are_refused_and_left_alone(tmp_path):
    (text := tmp_path / "notes.txt").write_text("These notes are no database.")
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE songs (name)")
    for path, cause in [(text, "not a database"), (other, "not one of studies")]:
        content = path.read_bytes()
        with pytest.raises(BadInput, match=cause):
            run(path)
        assert path.read_bytes() == content
    with pytest.raises(BadInput, match="Cannot keep a study"):
        run(tmp_path)


def test_any_name_is_a_path_and_any_value_a_choice(tmp_path):
    path = tmp_path / "new folder" / "50% sure?mode=ro#%20.db"
    space, start = {**GRID, "on": [1, True, None, (1, 2), [3]]}, {**START, "on": True}
    first = run(str(path), space=space, start=start, budget=8)
    assert repr(run(path, pytest.fail, space=space, start=start, budget=8)) == repr(first)
    assert list(path.parent.iterdir()) == [path]


def test_importing_optimize_leaves_optuna_for_later():
    code = "import sys, enclavelab.tuning; print({'optuna', 'scipy', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_study_that_does_not_say_where_its_load_ran_resumes_and_then_does(file):
    space = Space([dimension_of("x", range(9))])

    def search(fingerprint):
        with open_store(file, "study", fingerprint) as store:
            options = {"strategy": "random", "budget": Budget(trials=2), "store": store}
            return TrialSearch(lambda *_: Evaluation(1.0), space, {"x": 0}, **options).run()

    search({})
    assert len(search({LOAD_PLACE: "here"}).trials) == 2
    with pytest.raises(BadInput, match="the load was here and is there"):
        search({LOAD_PLACE: "there"})
