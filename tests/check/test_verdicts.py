"""What `check` says of programs that need what a library OS lacks, and what the others say."""

import json
import os
import socket
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import servers
from enclavelab.check import check
from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job
from enclavelab.measure.checking import attempts
from enclavelab.measure.checking.culprits import fewest
from enclavelab.profiles.recording import record
from enclavelab.report.terminal import screen
from enclavelab.report.views import view_of
from enclavelab.results import read_result
from enclavelab.runtimes.configuring.configuring import configure
from support import enclavelab
from under_gramine import needs_gramine

SURVEYED = {
    *("scm-rights", "socket-unix-datagram", "socket-netlink", "ofd-lock", "fallocate-mode"),
    *("open-tmpfile", "rename-directory", "cpu-timer", "pseudo-terminal"),
}
# By the program's arguments: the verdict, and the ids of the findings.
TRUTH = {
    "nothing": ("runs", set()),
    "fork": ("runs", set()),
    "optional-timer": ("runs", set()),
    "timer": ("cannot-run", {"unsupported-syscall"}),
    "touch": ("needs-changes", {"unsupported-syscall"}),
    "warn": ("unsure", {"new-errors"}),
    "survey": ("cannot-run", SURVEYED),
    "read /proc/loadavg /proc/self/smaps": ("cannot-run", {"proc-file"}),
    "read /proc/meminfo": ("runs", set()),
    "map-then-fork": ("cannot-run", {"shared-memory"}),
    "fork-then-map": ("cannot-run", {"shared-memory"}),
    "append": ("needs-changes", {"shared-file"}),
}


@pytest.fixture
def job(program, tmp_path):
    def make(words):
        command = [str(program("features")), *words.split()]
        return Job(target={"command": command, "cwd": str(tmp_path), "stdin": os.devnull})

    return make


@pytest.fixture
def run(program, tmp_path):
    def call(*flags, case):
        return enclavelab(*flags, "--", program("features"), case, cwd=tmp_path, input="")

    return call


def ids(result):
    return {finding.id for finding in result.findings}


def shown(result):
    return " ".join(" ".join(line.plain for line in screen(view_of(result))).split())


@pytest.mark.parametrize("words", TRUTH)
def test_the_trial_gives_the_true_answer_and_changes_no_file(job, words, tmp_path):
    result = check(job(words), confirm=False)
    assert (result.verdict, ids(result)) == TRUTH[words]
    assert (result.basis, result.verdict_for) == ("emulated", "Gramine 1.9")
    assert "syscall-getrusage" in {each.id for each in result.tolerated}
    assert not list(tmp_path.iterdir())


@needs_gramine
@pytest.mark.parametrize("words", ["nothing", "optional-timer", "timer", "touch", "survey", "warn"])
def test_real_gramine_agrees(job, words):
    result = check(job(words))
    assert (result.verdict, ids(result)) == TRUTH[words]
    assert (result.basis, result.disagreed) == ("no-enclave", False)
    assert "Confirmed with gramine-direct" in shown(result)


@needs_gramine
@pytest.mark.parametrize(
    ("words", "trial", "verdict"),
    [("nothing", "It failed.", "runs"), ("timer", "", "needs-changes")],
)
def test_real_gramine_overrules_the_trial(job, monkeypatch, words, trial, verdict):
    monkeypatch.setattr(attempts.Attempts, "trial", lambda *_: attempts.Attempt(trial))
    result = check(job(words))
    assert (result.verdict, result.disagreed) == (verdict, True)
    assert "follows the real run" in shown(result)


@needs_gramine
def test_a_real_run_that_ends_well_does_not_clear_shared_memory(job):
    result = check(job("map-then-fork"))
    assert (result.verdict, result.succeeded) == ("cannot-run", True)
    assert "Confirmed" not in shown(result)


def test_no_result_holds_a_secret(job, tmp_path):
    password = "oom_score_adj"  # So it is in an argument, in the evidence and in the output.
    target = job(f"read /proc/self/{password}").target
    result = check(Job(target=target.model_copy(update={"env": {"DB_PASSWORD": password}})))
    assert result.verdict == "cannot-run"
    assert password not in result.model_dump_json() + shown(result)


def test_it_blames_only_the_file_that_the_program_could_not_do_without(job):
    result = check(job("read /proc/loadavg"), confirm=False)
    assert [each.name for each in result.findings[0].evidence] == ["/proc/loadavg"]
    assert "/proc/loadavg: No such file or directory" in shown(result)


def test_another_programs_socket_is_out_of_reach(job, tmp_path):
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(tmp_path / "service.sock"))
        service.listen()
        result = check(job("daemon"), confirm=False)
        assert (result.verdict, ids(result)) == ("needs-changes", {"unix-socket-outside"})
        assert "TCP on loopback" in result.findings[0].fix
        recorded = check(record(job("daemon"), tmp_path / "profile"))
        assert (recorded.verdict, ids(recorded)) == ("unsure", {"unix-socket-outside"})


def test_a_pool_of_processes_gets_only_a_fix_that_works(tmp_path):
    script = "import multiprocessing as m; print(m.get_context('fork').Pool(1).map(abs, [-1]))"
    target = {"command": [sys.executable, "-c", script], "cwd": str(tmp_path), "stdin": os.devnull}
    job = Job(target=target)
    for result in check(job, confirm=False, search=False), check(record(job, tmp_path / "p")):
        assert (result.verdict, result.findings[0].id) == ("cannot-run", "multiprocessing")
        assert "ThreadPoolExecutor" in shown(result)
        assert "untrusted_shm" not in shown(result)


def test_a_known_obstacle_ends_the_search(tmp_path):
    script = "import multiprocessing as m; m.get_context('fork').Lock()"
    target = {"command": [sys.executable, "-c", script], "cwd": str(tmp_path), "stdin": os.devnull}
    steps = []
    result = check(Job(target=target), confirm=False, progress=lambda step, *_: steps.append(step))
    assert (result.verdict, result.findings[0].id) == ("cannot-run", "multiprocessing")
    assert steps[-1].endswith("as Gramine would run it")


def test_an_inherited_epoll_descriptor_leaves_it_unsure(job):
    result = check(job("epoll"), confirm=False)
    assert (result.verdict, ids(result)) == ("unsure", {"epoll-fork"})


def test_a_hang_is_bounded_and_explained(job, monkeypatch):
    monkeypatch.setattr(attempts, "_TRIAL_LIMIT", (2, 2.0))
    result = check(job("hang"), confirm=False)
    assert result.verdict == "cannot-run"
    assert "timerfd_create" in result.findings[0].message


def test_a_job_that_fails_natively_gets_no_verdict(job):
    with pytest.raises(JobFailed, match="status 1"):
        check(job("read /no/such/file"), confirm=False)


def test_occlum_cannot_fork_and_a_vm_runs_everything(job):
    result = check(job("fork"), runtime="occlum")
    assert (result.verdict, ids(result)) == ("cannot-run", {"fork"})
    assert "cannot run in Occlum 0.31" in shown(result)
    assert "not from Occlum" in shown(result)
    assert check(job("timer"), runtime="occlum").verdict == "runs"
    result = check(job("map-then-fork"), runtime="vm")
    assert (result.verdict, result.basis) == ("runs", "native")
    assert check(job("nothing"), runtime="scone").verdict == "unsure"


def test_the_users_manifest_decides_what_is_refused(job, tmp_path):
    configure("gramine", job("touch"), directory=tmp_path / "out", insecure=["files"])
    path = tmp_path / "out/app.manifest.template"
    failed = check(job("touch"), manifest=path, confirm=False)
    assert (failed.verdict, ids(failed)) == ("needs-changes", {"unsupported-syscall"})
    key = failed.findings[-1].fix.removeprefix("Set ").partition(", so that")[0]
    path.write_text(f"{key}\n{path.read_text()}")
    assert check(job("touch"), manifest=path, confirm=False).verdict == "runs"


def test_a_file_that_the_manifest_lacks_is_named(job, tmp_path):
    data = tmp_path / "data"
    data.write_text("x")
    configure("gramine", job(f"read {data}"), directory=tmp_path / "out")
    path = tmp_path / "out/app.manifest.template"
    assert check(job(f"read {data}"), manifest=path, confirm=False).findings == []
    path.write_text(path.read_text().replace(f'  "file:{data}",', ""))
    result = check(job(f"read {data}"), manifest=path, confirm=False)
    assert (result.verdict, ids(result)) == ("needs-changes", {"file-unlisted"})
    assert result.findings[0].evidence[0].name == str(data)


def test_a_server_runs_and_its_profile_says_how_to_find_out(tmp_path, free_port):
    job = servers.SERVERS["redis"](tmp_path, free_port)
    assert check(job, confirm=False).verdict == "runs"
    result = check(record(job, tmp_path / "redis.profile"))
    assert not any(finding.breaks for finding in result.findings)
    assert result.verdict in ("runs", "unsure")
    assert result.verdict == "runs" or str(job.source) in result.check_command


def test_the_command_shows_the_output_and_stores_none(run, tmp_path):
    done = run("check", "--no-confirm", "--json", "r.json", "--html", "r.html", case="timer")
    assert done.returncode == 3
    assert done.stdout.startswith("Verdict   cannot run in Gramine 1.9")
    assert "timer: Function not implemented" in done.stdout
    assert "confidential VM" in done.stdout
    assert read_result(tmp_path / "r.json").verdict == "cannot-run"
    assert "Verdict: cannot run" in (tmp_path / "r.html").read_text()
    for name in ("r.json", "r.html"):
        assert "timer: Function" not in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("case", "verdict", "words"),
    [
        ("nothing", "runs", "runs"),
        ("timer", "unsure", "unsure"),
        ("fork-then-map", "cannot-run", "cannot run"),
    ],
)
def test_every_command_opens_with_the_same_verdict(job, tmp_path, case, verdict, words):
    profile = record(job(case), tmp_path / "profile").path
    for command in (["check"], ["predict"], ["advise", "--cores", 2], ["configure", "gramine"]):
        done = enclavelab(*command, "--profile", profile, "--json", "r.json", cwd=tmp_path)
        assert done.stdout.startswith(f"Verdict   {words} "), done.stderr
        assert json.loads((tmp_path / "r.json").read_text())["verdict"] == verdict
        fix = "\nFix  " if command[0] == "advise" else "Breaks"
        assert (fix in done.stdout) == (verdict == "cannot-run")
        assert ("enclavelab check" in done.stdout) == (verdict == "unsure")
        if verdict == "cannot-run":
            assert not any(label in done.stdout for label in ("Slowdown", "Peak", "Best"))


def test_a_vm_needs_no_platform(run):
    done = run("check", "--runtime", "vm", case="timer")
    assert done.stdout.startswith("Verdict   runs in a confidential VM"), done.stderr


def test_a_program_that_cannot_run_passes_no_limit(run):
    done = run("predict", "--max-slowdown", "1e9", case="map-then-fork")
    assert done.returncode == 3
    assert "would not run" in done.stderr
    assert run("predict", "--max-slowdown", "1e9", case="nothing").returncode == 0


@given(st.sets(st.sampled_from("abcdefghijk"), min_size=1))
def test_the_search_finds_exactly_what_is_needed(needed):
    assert sorted(fewest("abcdefghijk", lambda waived: needed <= waived)) == sorted(needed)
