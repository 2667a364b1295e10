"""From a job file to its plan, its space, its trials and its best configuration."""

import pickle
import tomllib
from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch, read_job
from enclavelab.jobs.settings import job_keys, job_settings
from enclavelab.jobs.spaces import ready_spaces
from enclavelab.platforms import SettingOptions
from enclavelab.platforms.catalog import specs
from enclavelab.runtimes.launching import rehearsal
from enclavelab.tuning.cluster.interface import Site
from enclavelab.tuning.job import evaluation as evaluation_module
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.plan import job_space, read_plan
from enclavelab.tuning.outcome.best_files import write_best
from enclavelab.tuning.search.trials import Budget
from runtimes import use_real
from support import ROOT, job_in

TRUE = 'target.command = ["true", "{n}"]\n'
TEMPLATED = """# My job
[target]
command = "sh {script} data"  # reads data

[templates]
script = "run.sh.in"

[parameters]
n = { min = 1, max = 9, default = 2 }  # how many
word = ["a", "b"]
"""


def evaluation_of(job: Job, on="native", settings=None, **overrides) -> JobEvaluation:
    return JobEvaluation(job, read_plan(job, **overrides), on, settings)


def templated(folder: Path) -> Job:
    (folder / "run.sh.in").write_text('cat "$1" && echo {n} {word}')
    (folder / "data").write_text("data")
    return job_in(folder, TEMPLATED)


def test_the_command_line_overrides_the_table(tmp_path):
    job = job_in(tmp_path, TRUE + 'tune = { maximize = "x", budget = "2m", limits = "p99 < 5ms" }')
    plan = read_plan(job, minimize="p50", seed=0, runs=None)
    assert (plan.objective.metric, plan.objective.maximize) == ("p50", False)
    assert (plan.budget, plan.objective.unit) == (Budget(None, 120), "s")
    assert read_plan(job, budget="7").budget == Budget(7, None)
    (limit,) = plan.bounds
    assert [limit.holds({"latency.p99": seconds}) for seconds in (0.004, 0.006)] == [True, False]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('maximise = "x"', "Did you mean 'maximize'"),
        ('maximize = "x"\nminimize = "y"', "both a metric"),
        ("budget = 0", "budget cannot be"),
        ('limits = ["p99"]', "not a limit"),
        ('limits = ["p99 < 5"]', "no unit"),
        ('limits = ["throughput > nan"]', "no bound"),
        ('space = "scon"', "Did you mean 'scone'"),
        ('constraints = ["m > 1"]', "not a parameter"),
    ],
)
def test_mistakes_in_the_table_are_named(tmp_path, line, cause):
    job = job_in(tmp_path, f"{TRUE}parameters.n = [1, 2]\n[tune]\n{line}")
    with pytest.raises(BadInput, match=cause):
        job_space(job, read_plan(job))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("{ min = 20, max = 35, step = 5, default = 32 }", [20, 25, 30, 32, 35]),
        ("{ min = 0.1, max = 0.3, step = 0.1 }", [0.1, 0.2, 0.3]),
        ("{ min = 1, max = 4, log = true }", [1, 2, 3, 4]),
        ("[8, 1, 2, 2]", [1, 2, 8]),
        ('{ true = "-v" }', [False, True]),
    ],
)
def test_a_parameter_spans_its_values(tmp_path, written, values):
    job = job_in(tmp_path, f"{TRUE}parameters.n = {written}")
    assert list(job_space(job, read_plan(job))[0].dimensions[0].values) == values


def test_a_constraint_may_name_a_fixed_parameter(tmp_path):
    job = job_in(tmp_path, TRUE + 'parameters = {n = [1, 2, 3], m = 2}\ntune.constraints = "n<=m"')
    assert job_space(job, read_plan(job))[0].listed == [(0,), (1,)]


@pytest.mark.parametrize("name", ready_spaces())
def test_each_value_of_a_ready_space_is_valid(tmp_path, name):
    job = job_in(tmp_path, f'{TRUE}tune.space = "{name}"')
    space, start = job_space(job, read_plan(job))
    space.including(start)
    for dimension in space.dimensions:
        for value in (dimension.values[0], dimension.values[-1]):
            job_settings(job.with_parameters({dimension.name: value}), SettingOptions())


@pytest.mark.parametrize("name", ["memcached", "redis", "apache"])
def test_the_examples_span_table_1_under_mn(name):
    evaluation = evaluation_of(read_job(ROOT / f"examples/tune/{name}.toml"), "emulator")
    space, start = job_space(evaluation.job, evaluation.plan)
    assert (space.size, evaluation.notes) == (2_376_000, [])
    assert evaluation.configured(start).settings.calling == "mn"


def test_own_parameters_override_a_ready_space_and_keep_its_place(tmp_path):
    job = job_in(tmp_path, TRUE + "parameters = { ethreads = 2, sthreads = [3, 4] }")
    evaluation = evaluation_of(job, "scone", space="SCONE")
    space, _ = job_space(evaluation.job, evaluation.plan)
    assert [d.name for d in space.dimensions] == ["sthreads", "ssleep", "sspins", "espins"]
    assert evaluation.notes == ["esleep is not tuned: scone ignores the setting esleep."]
    values = evaluation.configured({"sthreads": 4}).settings.values
    assert (values["ethreads"], values["sthreads"]) == (2, 4)


@pytest.mark.parametrize(
    ("place", "on", "settings", "cause"),
    [
        ("", "emulator", None, "nothing uses it"),
        (', setting = "espins"', "native", None, "native ignores the setting espins"),
        (', setting = "espins"', "emulator", None, "exit calls ignore the setting espins"),
        (', key = "sgx.max_threads"', "emulator", None, "emulator ignores the key"),
        (', key = "sgx.max_threads"', "gramine-direct", None, "gramine-direct ignores the key"),
        (', setting = "cores"', "emulator", SettingOptions(cores=1), "command line sets cores"),
    ],
)
def test_a_parameter_without_effect_is_named(tmp_path, place, on, settings, cause):
    job = job_in(tmp_path, f"{TRUE}parameters.idle = {{ choices = [1, 2]{place} }}")
    with pytest.raises(BadInput, match=cause):
        evaluation_of(job, on, settings)


def test_each_setting_of_a_calling_mode_says_which():
    named = {mode for name in specs() for mode in specs()[name].modes}
    assert {"exitless", "switchless", "mn"} <= named <= set(specs()["calling"].choices)
    assert specs()["responders"].modes == ["exitless", "switchless", "rpc"]


def test_a_trial_gives_figures_or_says_why_not(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation_module, "_LEAST_TIMEOUT_SECONDS", 1)
    job = job_in(
        tmp_path,
        """target.command = ["sh", "-c", "echo ran >> runs; {does}"]
        parameters.does = ["true", "echo last words; kill -SEGV $$", "exec sleep 600"]
        tune = { runs = 3, limits = ["seconds < 1ns", "seconds < 1h"] }""",
    )
    evaluation = pickle.loads(pickle.dumps(evaluation_of(job)))
    good, crashed, hung = (evaluation({"does": d}, Site()) for d in job.parameters["does"].choices)
    assert good.value == good.metrics["seconds"] > 0
    assert (good.broken_limits, good.basis) == (("seconds < 1ns",), "native")
    assert (crashed.value, crashed.log.strip()) == (None, "last words")
    assert "SIGSEGV" in crashed.error
    assert "still running" in hung.error
    assert len((tmp_path / "runs").read_text().split()) == 5
    unknown = evaluation_of(job, maximize="speed", runs=1)({}, Site())
    assert "no metric 'speed'" in unknown.error
    assert "cpu_seconds" in unknown.error


def test_the_fingerprint_follows_a_template_and_not_the_budget(tmp_path):
    job = templated(tmp_path)
    before = evaluation_of(job).fingerprint()
    assert evaluation_of(job, budget=3).fingerprint() == before
    (tmp_path / "run.sh.in").write_text("echo {n} {word}")
    assert evaluation_of(job).fingerprint() != before


def test_gramine_records_once_for_all_trials(tmp_path, monkeypatch, capfd):
    use_real("gramine-direct", tmp_path, monkeypatch)
    (tmp_path / "words.in").write_text("{word}\n")
    job = job_in(
        tmp_path,
        """target.command = ["grep", "-m{n}", "{word}", "{words}"]
        templates.words = "words.in"
        [parameters]
        n = [1, 2]
        word = ["a", "b"]
        stack = { choices = ["256K", "1M"], key = "sys.stack.size" }""",
    )
    recordings, record = [], rehearsal.record
    monkeypatch.setattr(
        rehearsal, "record", lambda *args, **named: recordings.append(1) or record(*args, **named)
    )
    evaluation = JobEvaluation(
        job, read_plan(job), "gramine-direct", launch=Launch(output="stderr")
    )
    for config in ({}, {"n": 2, "word": "b", "stack": "1M"}):
        result = evaluation(config, Site())
        assert (result.error, result.basis) == ("", "no-enclave")
    assert capfd.readouterr().err.split() == ["a", "b"]
    assert len(recordings) == 1


def test_the_best_job_file_runs_from_its_own_folder(tmp_path):
    settings = SettingOptions(calling="mn", overrides=["espins=7"])
    evaluation = evaluation_of(templated(tmp_path), "emulator", settings)
    best, script = write_best(evaluation, {"n": 7, "word": "b"}, tmp_path / "out" / "deep")
    assert script.read_text() == 'cat "$1" && echo 7 b'
    assert all(comment in best.read_text() for comment in ("# My job", "# how many", "# reads"))
    again = evaluation_of(read_job(best), "emulator")
    assert job_space(again.job, again.plan)[1] == {"n": 7, "word": "b"}
    assert again.configured({}).settings == evaluation.configured({}).settings
    assert again({}, Site()).error == ""


def test_the_best_of_a_ready_space_has_its_keys(tmp_path):
    evaluation = evaluation_of(job_in(tmp_path, TRUE), "occlum", space="occlum")
    best, keys = write_best(evaluation, {"max_threads": 64}, tmp_path / "out")
    assert tomllib.loads(keys.read_text())["resource_limits"]["max_num_of_threads"] == 64
    assert job_keys(read_job(best)) == evaluation.configured({"max_threads": 64}).keys


def test_writing_the_best_spares_the_inputs(tmp_path):
    templated(tmp_path)
    (tmp_path / "run.sh").write_text("the original")
    job = read_job((tmp_path / "job.toml").rename(tmp_path / "best.toml"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    written = write_best(evaluation_of(job), {"n": 3}, tmp_path)
    assert [path.name for path in written] == ["best.2.toml", "run.2.sh"]
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("changed", ["work", "input", "src/a.c", "tool"])
def test_the_fingerprint_follows_what_runs_and_not_what_it_writes(tmp_path, changed):
    (tmp_path / "src").mkdir()
    for name in ("work", "input", "src/a.c", "tool"):
        (tmp_path / name).write_text("true")
    (tmp_path / "tool").chmod(0o755)
    job = job_in(
        tmp_path,
        """target = { command = "./tool sh work out.py data.db {build}", stdin = "input" }
        build = { command = "false", inputs = ["."] }""",
    )
    before = evaluation_of(job).fingerprint()
    for name in ("out.py", "data.db"):
        (tmp_path / name).write_text("written by a run")
    assert evaluation_of(job).fingerprint() == before
    (tmp_path / changed).write_text("false")
    assert evaluation_of(job).fingerprint() != before


def test_the_latest_result_has_the_plain_name_and_no_other_is_lost(tmp_path):
    evaluation, out, said = evaluation_of(templated(tmp_path)), tmp_path / "out", []
    out.mkdir()
    (out / "run.sh").write_text("unrelated")

    def value(name):
        return read_job(out / name).parameters["n"].value

    for study, n in ("a", 3), ("a", 4), ("b", 2):
        written = write_best(evaluation, {"n": n}, out, study, said.append)
        assert ([path.name for path in written], value("best.toml")) == (
            ["best.toml", "run.2.sh"],
            n,
        )
    assert value("best.old-1.toml") == 4
    assert said[0] == f"The earlier best.toml is now {out}/best.old-1.toml."
    (out / "best.toml").write_text("edited")
    write_best(evaluation, {"n": 5}, out, "b")
    assert value("best.toml") == 5
    kept = [(out / name).read_text() for name in ("best.old-2.toml", "run.sh")]
    assert kept == ["edited", "unrelated"]


def test_an_earlier_studys_keys_do_not_pass_for_the_latest(tmp_path):
    job, out = job_in(tmp_path, TRUE), tmp_path / "out"
    write_best(evaluation_of(job, "occlum", space="occlum"), {}, out, "a")
    write_best(evaluation_of(templated(tmp_path)), {}, out, "b")
    assert [path.name for path in out.glob("keys*")] == ["keys.old-1.toml"]


def test_any_exception_is_a_failed_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation_module, "take_sample", lambda *_: 1 / 0)
    result = evaluation_of(templated(tmp_path))({}, Site())
    assert "ZeroDivisionError" in result.error
    assert result.log.startswith("Traceback")
