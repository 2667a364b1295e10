"""A run that nobody asked for changes none of the user's files, for root or for anyone else."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

import users
from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.predict.advice import advise
from enclavelab.profiles.recording import record, recorder
from enclavelab.tuning.cluster.interface import Site
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.plan import job_space, read_plan
from enclavelab.tuning.prior.predicted import replayed_design
from support import need

ON_COPY = Launch(output="capture", on_copy=True)
RUN_ON_COPY = """
import sys
from enclavelab.jobs import Launch, run_job
from enclavelab.jobs.reading import job_from_command_line
run_job(job_from_command_line(sys.argv[1:]), Launch(on_copy=True))
"""
VANDAL = """
import os, sys
def change(path):
    with open(path, "a") as file:
        file.write("changed")
    assert open(path).read() == "keptchanged", path
for path in ("file", "link", "shared", os.path.expanduser("~/file"), *open("list").read().split()):
    change(path)
os.rename("folder", "moved")
assert open("moved/deep/file").read() == "kept"
os.remove("moved/deep/file")
os.chmod("list", 0)
os.makedirs("new/new", 0)
os.write(int(os.environ["OPEN"]), b"changed")
print(os.getuid(), os.getcwd())
"""


def snapshot(*tops):
    paths = (path for top in tops for path in (top, *top.rglob("*")))
    return {
        path: (path.is_file() and path.read_bytes(), status.st_mode, status.st_mtime_ns)
        for path in paths
        for status in [path.lstat()]
    }


@pytest.fixture
def in_memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.parametrize("who", ["self", "nobody"])
def test_whatever_it_writes_anywhere_is_thrown_away(who, public_path, in_memory):
    user = users.nobody(public_path) if who == "nobody" else users.CURRENT
    uid = users.NOBODY if who == "nobody" else os.getuid()
    top = public_path / "of root's, with: odd signs"
    work, home, far, scratch = top / "work", top / "home", top / "a/b/far", public_path / "scratch"
    files = [work / "file", work / "shared", work / "folder/deep/file", home / "file"]
    files += [far / "linked", far / "listed", far / "open", in_memory / "file"]
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("kept")
    scratch.mkdir()
    (work / "link").symlink_to(far / "linked")
    (work / "list").write_text(f"../a/b/far/listed {in_memory}/file")
    if who == "nobody":
        owned = [work, home, far, in_memory, scratch]
        subprocess.run(["chown", "-R", f"{uid}:{uid}", *owned], check=True)
        os.chown(work / "shared", 0, uid)
        (work / "shared").chmod(0o664)
    before = snapshot(top, in_memory)
    with (far / "open").open("a") as file:
        added = {"HOME": str(home), "TMPDIR": str(scratch), "OPEN": str(file.fileno())}
        options = user.options | {"env": user.options.get("env", os.environ) | added}
        words = [user.python, "-c", RUN_ON_COPY, user.python, "-c", VANDAL]
        done = subprocess.run(
            words, cwd=work, capture_output=True, text=True, pass_fds=[file.fileno()], **options
        )
    assert done.stdout == f"{uid} {work}\n", done.stderr
    assert snapshot(top, in_memory) == before
    assert not list(scratch.iterdir())


def in_namespace(setup, *words, cwd):
    """Under a user and a mount namespace of the test's own, in which `setup` was run."""
    start = [need("unshare", "util-linux"), "-Urm", "sh", "-ec", f'{setup}; exec "$@"', "sh"]
    return subprocess.run([*start, *words], cwd=cwd, capture_output=True, text=True)


def test_a_folder_that_holds_a_mount_is_copied_too(tmp_path):
    for name in ("mounted", "source"):
        (tmp_path / name).mkdir()
    for name in ("file", "source/file"):
        (tmp_path / name).write_text("kept ")
    before = snapshot(tmp_path)
    script = "for f in file mounted/file new; do echo -n changed >> $f; cat $f; done"
    locked = ["unshare", "-U", "--map-user=7", "--map-group=7", sys.executable, "-c", RUN_ON_COPY]
    done = in_namespace("mount --bind source mounted", *locked, "sh", "-c", script, cwd=tmp_path)
    assert done.stdout == "kept changedkept changedchanged", done.stderr
    assert snapshot(tmp_path) == before


def test_without_namespaces_nothing_runs_until_the_user_says_so(tmp_path):
    forbid = "echo 0 > /proc/sys/user/max_mnt_namespaces"
    words = [sys.executable, "-m", "enclavelab", "predict", "--ssbd", "--", "touch", "made"]
    refused = in_namespace(forbid, *words, cwd=tmp_path)
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "apparmor_restrict_unprivileged_userns" in refused.stderr
    words = ["env", "ENCLAVELAB_IN_PLACE=1", sys.executable, "-c", RUN_ON_COPY, "touch", "made"]
    assert in_namespace(forbid, *words, cwd=tmp_path).returncode == 0
    assert (tmp_path / "made").exists()


def test_a_server_and_its_clients_share_one_copy(tmp_path, free_port):
    fetch = "from urllib.request import urlopen; urlopen('http://127.0.0.1:{port}/prepared')"
    serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "{port}"]
    job = Job(
        target={"command": serve, "port": free_port},
        load={
            "prepare": ["touch", "prepared"],
            "command": [sys.executable, "-c", f"{fetch}; open('loaded', 'w')"],
        },
    )
    run_job(job.in_folder(tmp_path), ON_COPY)
    assert not list(tmp_path.iterdir())


def test_a_build_outlasts_the_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    job = Job(
        target={"command": ["cat", "{build}/made"]},
        build={"command": ["sh", "-c", "echo built > {build}/made"], "inputs": []},
    ).in_folder(tmp_path)
    assert run_job(job, ON_COPY).output == "built"
    assert (job.build_folder() / "made").exists()


@pytest.mark.parametrize(("script", "is_offered"), [("exit 1", True), ("echo Typo; exit 1", False)])
def test_the_real_files_are_not_offered_for_a_failure_with_another_reason(script, is_offered):
    with pytest.raises(JobFailed) as failure:
        run_job(command(["sh", "-c", script]), ON_COPY)
    assert ("ENCLAVELAB_IN_PLACE" in failure.value.fix) == is_offered


@pytest.mark.parametrize("needs_socket", [True, False])
def test_nor_for_a_load_unless_the_copy_hindered_its_server(tmp_path, free_port, needs_socket):
    server = f"""
import socket, sys, time
try: {needs_socket} and socket.socket(socket.AF_UNIX).connect("db")
except OSError as error: print(error, flush=True)
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True: listener.accept()
"""
    target = {"command": [sys.executable, "-c", server, "{port}"], "port": free_port}
    job = Job(target=target, load={"command": "false"}).in_folder(tmp_path)
    with socket.socket(socket.AF_UNIX) as database:
        database.bind(str(tmp_path / "db"))
        database.listen()
        with pytest.raises(JobFailed) as failure:
            run_job(job, ON_COPY)
    assert ("ENCLAVELAB_IN_PLACE" in failure.value.fix) == needs_socket


def test_ssbd_changes_the_files_once(tmp_path, monkeypatch):
    def on_any_processor(job, launch, progress):
        return run_job(job, replace(launch, ssbd=False), progress)

    monkeypatch.setattr(recorder, "run_job", on_any_processor)
    job = command(["sh", "-c", "mkdir once && echo ran >> log"]).in_folder(tmp_path)
    record(job, tmp_path / "profile", ssbd=True, runs=2)
    assert (tmp_path / "log").read_text() == "ran\n"


def test_advice_changes_the_files_with_the_default_threads_only(tmp_path):
    job = Job(
        target={"command": [shutil.which("sh"), "-c", "mkdir once && echo {threads} >> log"]},
        parameters={"threads": {"default": 2, "choices": [1, 2]}},
    )
    advice = advise(job.in_folder(tmp_path), output="capture")
    assert (advice.threads_parameter, (tmp_path / "log").read_text()) == ("threads", "2\n")


def test_the_recording_for_a_prior_changes_nothing(tmp_path):
    job = Job(
        target={"command": ["sh", "-c", "seq 20000 >> log"]},
        parameters={
            "calls": {"default": "exit", "setting": "calling", "choices": ["exit", "exitless"]}
        },
    ).in_folder(tmp_path)
    evaluation = JobEvaluation(job, read_plan(job, allow_insecure=True))
    replayed_design(evaluation, *job_space(evaluation.job, evaluation.plan), 1, Site())
    assert not list(tmp_path.iterdir())
