"""A study picks nothing insecure, holds no secret, and ranks no trials on different data."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch, read_job, run_job
from enclavelab.platforms import SettingOptions
from enclavelab.predict.advice.candidates import Candidate
from enclavelab.results import read_result
from enclavelab.runtimes.gramine.keys import KEYS
from enclavelab.tuning import optimize, tune
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.plan import job_space, read_plan
from enclavelab.tuning.job.searchable import without_insecure_values
from enclavelab.tuning.outcome.best_files import write_best
from enclavelab.tuning.storage.database import _locate
from runtimes import use_real
from screens import screen_of
from support import ENCLAVELAB, enclavelab, job_in

TRUE = 'target.command = ["true", "{n}"]\nparameters.n = [1, 2]\n'
CALLING = 'parameters.calling = { choices = ["exit", "exitless"], setting = "calling" }\n'
STEPS = "\nparameters.n = { min = 1, max = 9, env = 'N' }\n"


def searched(job, on="emulator", **overrides):
    evaluation = JobEvaluation(job, read_plan(job, **overrides), on)
    space, _ = job_space(evaluation.job, evaluation.plan)
    return {each.name: list(each.values) for each in space.dimensions}, " ".join(evaluation.notes)


def tuned(folder, budget=2, **arguments):
    arguments = {"on": "native", "strategy": "random", "rounds": 3} | arguments
    return tune(read_job(folder / "job.toml"), budget=budget, study=folder / "s.db", **arguments)


def rows(folder):
    with closing(sqlite3.connect(folder / "s.db")) as database:
        return list(database.iterdump())


def test_a_ready_space_leaves_out_what_is_insecure_and_says_so(tmp_path):
    job = job_in(tmp_path, 'target.command = ["true"]\ntune.space = "gramine"')
    space, notes = searched(job)
    assert list(space) == ["edmm", "preheat", "mock_yield", "stack"]
    for text in ("calling = exitless", "check_pointers = false", "--allow-insecure"):
        assert text in notes
    space, notes = searched(job, allow_insecure=True)
    assert ({"calling", "responders", "check_pointers"} <= space.keys(), notes) == (True, "")


@pytest.mark.parametrize(
    ("parameter", "kept"),
    [
        ('choices = ["exit", "exitless", "mn", "switchless"], setting = "calling"', ("exit",)),
        ('choices = ["switchless", "exit"], setting = "calling"', ("switchless", "exit")),
        ('choices = ["exitless", "exit"], setting = "calling"', ("exitless", "exit")),
        ('choices = ["on", "off"], setting = "CHECK-POINTERS"', ("on",)),
        ('true = "exitless", setting = "calling"', (False,)),
        ('min = 0, max = 8, key = "sgx.insecure__rpc_thread_num"', (0,)),
        ('choices = ["true", "false"], key = "libos.check_invalid_pointers"', ("true",)),
        ('choices = [false, true], key = "metadata.debuggable"', (False,)),
        ("choices = ['{}', '{ debug = true }'], key = 'sgx'", ("{}",)),
        ('choices = ["HW", "SIM"], env = "SCONE_MODE"', ("HW",)),
        ('choices = [4, 8], key = "sgx.max_threads"', (4, 8)),
    ],
)
def test_no_value_is_less_secure_than_the_default(tmp_path, parameter, kept):
    job = job_in(tmp_path, f"{TRUE}parameters.p = {{ {parameter} }}")
    assert without_insecure_values(job)[0].parameters["p"].choices == kept


@pytest.mark.parametrize(
    ("runtime", "own"), [("gramine", ()), ("sdk-port", ()), ("scone", ("mn",))]
)
def test_tune_keeps_the_modes_that_advise_calls_secure_and_the_runtimes_own(runtime, own):
    modes = ["exit", "exitless", "switchless", "mn"]
    job = Job(
        target={"command": "true"}, parameters={"p": {"choices": modes, "setting": "calling"}}
    )
    kept = without_insecure_values(job, SettingOptions(runtime=runtime))[0].parameters["p"].choices
    assert kept == (*(mode for mode in modes if Candidate(mode, 1, False).secure), *own)


def test_every_key_that_a_review_calls_insecure_is_left_out():
    pairs = [(n, bool(k.default), not k.default) for n, k in KEYS.items() if k.risk and not k.safe]
    pairs += [("sgx.file_check_policy", "strict", "allow_all_but_log")]
    for key, safe, risky in [*pairs, ("loader.log_level", "error", "debug")]:
        job = Job(
            target={"command": "true"}, parameters={"p": {"choices": [safe, risky], "key": key}}
        )
        assert without_insecure_values(job)[0].parameters["p"].choices == (safe,), key


def test_with_only_insecure_values_to_try_it_says_how_to_allow_them(tmp_path):
    text = f'target.command = "true"\n{CALLING}'
    text += 'parameters.responders = { choices = [2, 4], setting = "responders" }\n'
    with pytest.raises(BadInput, match=r"(?s)Nothing secure is left.*--allow-insecure"):
        searched(job_in(tmp_path, text))
    assert len(searched(job_in(tmp_path, text + "tune.allow_insecure = true"))[0]) == 2


def test_an_insecure_result_is_marked_and_its_study_resumes_only_if_allowed(tmp_path):
    pointers = 'parameters.p = { choices = [true, false], setting = "check_pointers" }'
    job_in(tmp_path, TRUE + pointers)
    options = {"on": "emulator", "settings": SettingOptions(calling="exitless"), "budget": 1}
    study = tuned(tmp_path, allow_insecure=True, output=tmp_path / "out", **options)
    assert study.insecure == ["exitless calls"]
    assert "INSECURE" in "".join(map(str, screen_of(study)))
    assert (tmp_path / "out/best.toml").read_text().startswith("# INSECURE")
    with pytest.raises(BadInput, match="resumes with --allow-insecure"):
        tuned(tmp_path, **options)
    assert tuned(tmp_path, allow_insecure=True, **options).resumed == 1


def test_a_setting_that_the_backend_ignores_is_refused(tmp_path):
    job = job_in(tmp_path, TRUE + 'parameters.epc = { choices = ["64M", "1G"], setting = "epc" }')
    with pytest.raises(BadInput, match="gramine-direct ignores the setting epc"):
        searched(job, "gramine-direct")


SECRETIVE = """
[target]
command = ["sh", "work.sh", "{mode}", "--password=canary-a", "{pw}", "{conf}", "{url}"]
env = { PLAIN = "canary-b" }

[templates]
conf = "app.conf.in"

[parameters]
mode = ["good", "bad"]
pw = { default = "canary-c", env = "API_TOKEN" }
url = "postgres://u:canary-d@h/db"
"""
WORK = """[ "$PLAIN $2 $API_TOKEN" = "$(cat expected)" ] || exit 9
[ "$1" = good ] || { echo "$PLAIN $2 printed-$((6 * 7))"; exit 3; }"""


def test_no_secret_reaches_what_a_study_writes(tmp_path):
    job_in(tmp_path, SECRETIVE)
    (tmp_path / "work.sh").write_text(WORK)
    (tmp_path / "expected").write_text("canary-b --password=canary-a canary-c")
    (tmp_path / "app.conf.in").write_text("password = canary-e")
    (out := tmp_path / "shared").mkdir()
    flags = ["--study", "shared/s.db", "--json", "shared/s.json", "--html", "shared/s.html"]
    command = ["tune", "job.toml", "--on", "native", "--budget", 2, "--rounds", 3, "-o", "shared"]
    done = enclavelab(*command, *flags, cwd=tmp_path)
    assert (done.returncode, "canary" in done.stdout + done.stderr) == (0, False), done.stderr
    assert read_result(out / "s.json").failures().total() == 1

    def resume():
        job = read_job(tmp_path / "job.toml")
        return tune(job, on="native", budget=2, rounds=3, study="shared/s.db", output=out)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        assert resume().resumed == 2
        holding = {
            text: [path.name for path in out.iterdir() if text.encode() in path.read_bytes()]
            for text in ("canary", "printed-42")
        }
        assert holding == {"canary": ["app.conf"], "printed-42": ["failed-trials.log"]}
        assert {(out / name).stat().st_mode & 0o777 for (name,) in holding.values()} == {0o600}
        run_job(best := read_job(out / "best.toml"), Launch(output="capture"))
        (again, _) = write_best(JobEvaluation(best, read_plan(best), "native"), {}, out / "again")
        assert "canary" not in again.read_text()
        assert read_job(again).variables() == best.variables()

        for letter in "abcd":
            job_in(tmp_path, SECRETIVE.replace(f"canary-{letter}", "canary-z"))
            with pytest.raises(BadInput, match="has changed") as refusal:
                resume()
            assert "canary" not in str(refusal.value)


def test_with_no_job_file_to_borrow_from_the_best_is_private(tmp_path):
    job = Job(target={"command": "true {n}", "env": {"A": "x"}}, parameters={"n": [1, 2]})
    (best,) = write_best(JobEvaluation(job, read_plan(job), "native"), {}, tmp_path)
    assert (read_job(best).variables(), best.stat().st_mode & 0o777) == ({"A": "x"}, 0o600)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('"gone.toml" = ["target.env"]', "which is not there"),
        ('"job.toml" = ["target.env"]', "borrows from itself"),
        ('"other.toml" = ["load.env"]', "which has none"),
        ('"other.toml" = ["target.command"]', "both borrows"),
        ('"other.toml" = 1', "does not list keys"),
    ],
)
def test_what_cannot_be_borrowed_is_named(tmp_path, table, cause):
    (tmp_path / "other.toml").write_text(TRUE)
    with pytest.raises(BadInput, match=cause):
        job_in(tmp_path, f"{TRUE}[borrow]\n{table}")


def test_passwords_in_choices_and_in_the_storage_are_not_kept(tmp_path):
    urls = ["postgres://u:canary-a@h/db", "postgres://u:canary-b@i/db"]
    for _ in range(2):
        found = optimize(lambda c: urls.index(c["url"]), {"url": urls}, storage=tmp_path / "s.db")
        assert found.best == {"url": urls[1]}
    job_in(tmp_path, f'target.command = "true {{url}}"\nparameters.url = {json.dumps(urls)}')
    assert "canary" not in tuned(tmp_path).model_dump_json()
    assert b"canary" not in (tmp_path / "s.db").read_bytes()
    job_in(tmp_path, 'target.command = "true {password}"\nparameters.password = ["a1", "b2"]')
    with pytest.raises(BadInput, match="differ only in a secret"):
        tuned(tmp_path)
    assert "canary" not in _locate("postgresql://u:canary@h/db?password=canary&sslmode=require")[1]


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ('["cat", "data"]', "data"),
        ('["dd", "if=data", "of=copy"]', "data"),
        ('["sh", "-c", "cat < data >> log"]', "data"),
        ('["sh", "work.sh"]', "data"),
        ('["sh", "-c", "cat d{n}"]', "d7"),
        ('["grep", "-r", "old", "site"]', "site/page"),
        ('["grep", "-r", "old", "site"]', "site/added"),
    ],
)
def test_a_study_is_refused_once_its_data_has_changed(tmp_path, command, changed):
    (tmp_path / "site").mkdir()
    for name in ("data", "d1", "d7", "site/page"):
        (tmp_path / name).write_text("old")
    (tmp_path / "work.sh").write_text("cat data")
    job_in(tmp_path, f"target.command = {command}{STEPS}")
    tuned(tmp_path, 1)
    before = rows(tmp_path)
    (tmp_path / changed).write_text("new")
    with pytest.raises(BadInput, match=rf"(?s): {changed} has changed.*--fresh"):
        tuned(tmp_path)
    assert rows(tmp_path) == before
    (tmp_path / changed).write_text("" if changed == "site/added" else "old")
    assert tuned(tmp_path, 1).resumed == 1


def test_a_changed_library_is_noticed_and_a_moved_folder_is_not(tmp_path):
    def build(number):
        (home / "f.c").write_text(f"int f(void) {{ return {number}; }}")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", "libf.so", "f.c"], cwd=home, check=True)

    (home := tmp_path / "a").mkdir()
    build(1)
    (home / "m.c").write_text("int f(void); int main(void) { return !f(); }")
    subprocess.run(["cc", "m.c", "-L.", "-lf", "-Wl,-rpath,$ORIGIN"], cwd=home, check=True)
    job_in(home, f'target.command = "./a.out"{STEPS}')
    tuned(home, 1)
    home = shutil.copytree(home, tmp_path / "b", copy_function=shutil.copy)
    assert tuned(home, 1).resumed == 1
    build(2)
    with pytest.raises(BadInput, match=r"libf\.so.* has changed"):
        tuned(home)


def test_a_job_that_writes_its_own_files_resumes(tmp_path):
    (tmp_path / "tables").mkdir()
    for name in ("shop.db", "tables/t"):
        (tmp_path / name).write_text("rows")
    script = "echo x | tee -a shop.db log tables/t tables/$$; ls tables"
    job_in(tmp_path, f'target.command = ["sh", "-c", "{script}"]{STEPS}')
    tuned(tmp_path)
    (tmp_path / "log").unlink()
    study = tuned(tmp_path, 3)
    assert (study.resumed, study.findings) == (2, [])
    left, before = (tmp_path / "shop.db").read_text(), rows(tmp_path)
    (tmp_path / "shop.db").write_text("other rows")
    with pytest.raises(BadInput, match=r"(?s)shop\.db has changed.*--fresh"):
        tuned(tmp_path, 4)
    assert rows(tmp_path) == before
    (tmp_path / "shop.db").write_text(left)
    assert tuned(tmp_path, 4).resumed == 3


@pytest.mark.parametrize("how", ["INT", "KILL"])
def test_a_study_that_was_cut_short_while_writing_its_data_resumes(tmp_path, how):
    (tmp_path / "shop.db").write_text("rows")
    script = f"echo x >> shop.db; if [ $TUNER ]; then kill -{how} $TUNER; sleep 9; fi"
    job_in(tmp_path, f'target.command = ["sh", "-c", "{script}"]{STEPS}')
    tuned(tmp_path)
    left = (tmp_path / "shop.db").read_text()
    words = ["tune", "job.toml", "--on=native", "--strategy=random", "--budget=3", "--study=s.db"]
    command = ["sh", "-c", 'TUNER=$$ exec "$@"', "sh", *ENCLAVELAB, *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode in (130, -9), done.stderr
    assert (tmp_path / "shop.db").read_text() == left + "x\n"
    assert tuned(tmp_path, 3).resumed == 2


def test_data_that_changes_during_a_search_is_reported_and_still_watched(tmp_path):
    (data := tmp_path / "data").write_text("old")
    job_in(tmp_path, f'target.command = "cat data"{STEPS}')

    def edit(text, *_):
        if text.startswith("2/3") and data.read_text() == "old":
            data.write_text("newer")

    (finding,) = tuned(tmp_path, 3, progress=edit).findings
    assert finding.message.startswith("data changed during the study")
    data.write_text("newest")
    with pytest.raises(BadInput, match="data has changed"):
        tuned(tmp_path, 4)


def test_input_that_no_node_would_get_is_refused(tmp_path):
    job = job_in(tmp_path, TRUE)
    command = [*ENCLAVELAB, "tune", job.source, "--cluster", "127.0.0.1:0"]
    with job.source.open() as file:
        done = subprocess.run(command, stdin=file, capture_output=True, text=True, check=False)
    assert (done.returncode, "A node cannot read" in done.stderr) == (2, True)


def test_a_file_that_only_a_recording_shows_is_watched(tmp_path, monkeypatch):
    use_real("gramine-direct", tmp_path, monkeypatch)
    (tmp_path / "hidden").write_text("old")
    (tmp_path / "list").write_bytes(os.fsencode("hidden\0"))
    job_in(tmp_path, f'target.command = "wc -l --files0-from=list"{STEPS}')
    tuned(tmp_path, 1, on="gramine-direct")
    (tmp_path / "hidden").write_text("new")
    with pytest.raises(BadInput, match="hidden has changed"):
        tuned(tmp_path, on="gramine-direct")
