"""Where a parameter's value can go, for every command."""

import json
import pickle

import pytest

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Launch, read_job, run_job
from enclavelab.jobs.settings import job_keys, job_settings
from enclavelab.measure import measure
from enclavelab.platforms import SettingOptions
from support import enclavelab, job_in

BUILT = """
[target]
command = ["{build}/app"]
[build]
command = ["sh", "make.sh", "{word}", "{build}"]
[parameters]
word = ["one", "two", "bad"]
other = [1, 2]
"""
MAKE = """echo "$1" >> builds; [ "$1" != bad ] || { echo no such word; exit 3; }
printf '#!/bin/sh\\necho %s' "$1" > "$2/app"; chmod +x "$2/app"
"""
SET = """
[target]
command = ["true"]
[parameters]
mode = { choices = ["mn", "exit"], setting = "calling" }
spins = { min = 100, max = 900, default = 700, setting = "ESPINS" }
"""


def printed(job: Job) -> str:
    return run_job(job, Launch(output="capture")).raw_output


def test_a_switch_gives_its_arguments_or_none(tmp_path, monkeypatch):
    monkeypatch.setenv("LOUD", "inherited")
    job = job_in(
        tmp_path,
        """[target]
        command = ["app", "{modern}", "--cache={cache}", "{empty}"]
        [parameters]
        modern = { true = ["-o", "a b"], env = "LOUD" }
        cache = { true = "on", false = "off", default = true }
        empty = ["", "x"]""",
    )
    assert job.command() == ["app", "--cache=on", ""]
    assert "LOUD" not in job.environment()
    flipped = job.with_parameters({"modern": True, "cache": False})
    assert flipped.command() == ["app", "-o", "a b", "--cache=off", ""]
    assert flipped.environment()["LOUD"] == "-o a b"


def test_a_template_has_only_declared_names_replaced(tmp_path):
    (tmp_path / "a.conf.in").write_bytes(b"\xef\xbb\xbfhttp { {text} {other} ${n} }\r\n")
    job = job_in(
        tmp_path,
        """target.command = ["cat", "{conf}"]
        templates.conf = "a.conf.in"
        parameters = { n = [1, 2], text = "$(touch ran); {n}" }""",
    )
    second = job.with_parameters({"n": 2})
    assert second.files()["conf"].read_bytes() == b"http { $(touch ran); {n} {other} $2 }\r\n"
    assert "$1 }" in printed(job)
    assert job.files()["conf"].name == "a.conf"
    assert job.names_used() >= {"n", "text"}
    job.files()["conf"].write_text("rewritten by the server")
    assert "$1 }" in printed(job)


def test_a_build_runs_once_for_each_value_until_its_sources_change(tmp_path):
    (tmp_path / "make.sh").write_text(MAKE)
    job = job_in(tmp_path, BUILT)
    for word, other in [("one", 1), ("two", 1), ("one", 2)]:
        assert printed(job.with_parameters({"word": word, "other": other})).strip() == word
    for _ in range(2):
        with pytest.raises(JobFailed, match=r"The build \(sh\) exited with status") as failure:
            printed(job.with_parameters({"word": "bad"}))
        assert "no such word" in failure.value.output
    printed(pickle.loads(pickle.dumps(job)))
    assert (tmp_path / "builds").read_text().split() == ["one", "two", "bad"]
    (tmp_path / "make.sh").write_text(MAKE.replace("echo %s", "echo new %s"))
    assert printed(read_job(tmp_path / "job.toml")).strip() == "new one"


def test_a_build_that_crashes_names_the_signal(tmp_path):
    build = {"command": ["sh", "-c", "kill -TERM $$"], "inputs": []}
    job = Job(target={"command": ["{build}/app"]}, build=build).in_folder(tmp_path)
    with pytest.raises(JobFailed, match="was killed by SIGTERM"):
        job.build_folder()


def test_a_build_whose_sources_are_unknown_is_refused(tmp_path):
    job = job_in(tmp_path, 'target.command = ["{build}/app"]\nbuild.command = ["make"]')
    with pytest.raises(BadInput, match="inputs ="):
        job.command()


def test_options_override_the_settings_and_keys_of_a_job(tmp_path):
    job = job_in(tmp_path, SET + 'stack = { default = "1M", key = "sys.stack.size" }')
    settings = job_settings(job, SettingOptions())
    assert (settings.calling, settings.values["espins"]) == ("mn", 700)
    settings = job_settings(job, SettingOptions(calling="exit", overrides=["espins=5"]))
    assert (settings.calling, settings.values["espins"]) == ("exit", 5)
    assert job_keys(job) == {"sys.stack.size": "1M"}
    assert job_keys(job, {"sys.stack.size": "2M"}) == {"sys.stack.size": "2M"}


def test_predict_uses_the_defaults(tmp_path):
    job_in(tmp_path, SET)
    done = enclavelab("predict", "--json", "-", tmp_path / "job.toml")
    settings = json.loads(done.stdout)["settings"]
    assert (settings["calling"], settings["values"]["espins"]) == ("mn", 700)


def test_a_sweep_of_a_parameter_reaches_its_setting(tmp_path):
    job, sweep = job_in(tmp_path, SET), {"spins": ["100", "200"]}
    entries = measure(job, runs=1, warmup=0, sweep=sweep).results
    assert [e.settings and e.settings.values["espins"] for e in entries] == [None, 100, 200]
    with pytest.raises(BadInput, match="sets espins, which the parameter 'spins' varies"):
        measure(job, SettingOptions(overrides=["espins=5"]), sweep=sweep)


@pytest.mark.parametrize("tune", ["space = 3", 'space = "mine"', "space = [{a = 1}]", "x.y = []"])
def test_other_commands_take_anything_under_tune(tmp_path, tune):
    assert job_in(tmp_path, f'target.command = ["true"]\n[tune]\n{tune}').parameters == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('parameters.a = { true = "x", min = 1, max = 2 }', "make it a switch"),
        ('parameters.a = { default = 1, env = "A=B" }', "cannot name an environment"),
        ('target.env.A = "1"\nparameters.a = { default = 1, env = "A" }', "both .* set A"),
        ('parameters.a = 1\ntemplates.a = "a.in"', "a name of its own"),
        ('parameters.a = { default = 1, setting = "espin" }', "Did you mean 'espins'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        job_settings(job_in(tmp_path, f'target.command = ["true"]\n{text}'), SettingOptions())
