"""`check` claims no more than its runs show, and keeps their output to the screen."""

import os
import shutil
import sys

import pytest

from enclavelab.check import check
from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, run_job
from enclavelab.measure.checking.attempts import ON_A_COPY, Attempt, Attempts
from enclavelab.profiles.trial import Refusal
from enclavelab.report.terminal import screen
from enclavelab.report.views import view_of
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.refusals import findings_of
from enclavelab.runtimes.registry import runtime_named
from under_gramine import needs_gramine

LINK = "import os, sys\ntry: os.symlink('a', 'b'); n = 1\nexcept OSError: n = 0\n"


@pytest.fixture
def job(tmp_path):
    def make(*words, **more):
        command = [str(word) for word in words]
        return Job(target={"command": command, "cwd": str(tmp_path), "stdin": os.devnull, **more})

    return make


def ids(result):
    return [finding.id for finding in result.findings]


def shown(result):
    return " ".join(" ".join(line.plain for line in screen(view_of(result))).split())


@pytest.mark.parametrize(
    ("then", "verdict", "found"),
    [
        ("print('result', n); print('x' * 100_000)", "unsure", ["output-differs"]),
        ("print('result'); print(n, file=sys.stderr)", "runs", []),
        ("print(os.urandom(8))", "runs", []),
    ],
)
def test_a_changed_result_leaves_it_unsure(job, then, verdict, found):
    result = check(job(sys.executable, "-Sc", LINK + then), confirm=False)
    assert (result.verdict, ids(result)) == (verdict, found)
    assert not found or "syscall-symlink" in result.findings[0].message


@needs_gramine
@pytest.mark.parametrize(
    "script",
    ["print(os.getpid() == 1)", "os.getpid() == 1 or print(os.urandom(8), file=sys.stderr)"],
)
def test_a_result_that_only_the_real_runtime_changes_leaves_it_unsure(job, script):
    result = check(job("/usr/bin/python3", "-Sc", f"import os, sys; {script}"))
    assert (result.verdict, ids(result)) == ("unsure", ["output-differs"])


def test_a_failed_load_on_a_copy_keeps_the_servers_output(tmp_path, free_port):
    serve = (
        f"import socket, time; print('serving', flush=True); "
        f"s = socket.create_server(('127.0.0.1', {free_port})); s.accept(); time.sleep(30)"
    )
    target = {"command": [sys.executable, "-c", serve], "port": free_port, "cwd": str(tmp_path)}
    with pytest.raises(JobFailed, match="exited with status 1") as failed:
        run_job(Job(target=target, load={"command": ["false"]}), ON_A_COPY)
    assert failed.value.server_output == "serving"


@pytest.mark.parametrize("refusals", [[], [Refusal("syscall-link", "link", 38, 1, "", 1, False)]])
def test_the_cause_is_only_on_the_screen(job, monkeypatch, refusals):
    failed = Attempt("The load printed 'row 17 of Payroll'.", refusals=refusals)
    monkeypatch.setattr(Attempts, "trial", lambda *_: failed)
    result = check(job("true"), confirm=False, search=False)
    assert "Payroll" in shown(result)
    assert "Payroll" not in result.model_dump_json()


def test_evidence_holds_no_secret(job, tmp_path):
    (tmp_path / "run.sh").write_text('read line < "/proc/self/$DB_PASSWORD"')
    result = check(job("sh", "run.sh", env={"DB_PASSWORD": "oom_score_adj"}), confirm=False)
    assert result.findings[0].evidence[0].name.startswith("/proc/self/")
    assert "oom_score_adj" not in result.model_dump_json()
    refusal = Refusal("dev-file", "open", 2, 1, "", 1, False, examples=("/a?password=tulip99",))
    assert "tulip99" not in repr(findings_of(runtime_named("gramine"), [refusal], "error"))


def test_a_failure_by_chance_blames_nothing(job, monkeypatch):
    timer = Refusal("syscall-timer_create", "timer_create", 38, 1, "", 1, False)
    outcomes = iter([Attempt("It failed.", refusals=[timer])])
    monkeypatch.setattr(Attempts, "trial", lambda *_: next(outcomes, Attempt(refusals=[timer])))
    result = check(job("true"), confirm=False)
    assert (result.verdict, ids(result)) == ("unsure", ["failed"])


@needs_gramine
def test_a_refused_manifest_needs_changes_and_a_missing_tool_is_a_note(job, tmp_path, monkeypatch):
    true, tools = job(shutil.which("true")), tmp_path / "tools"
    tools.mkdir()
    (tools / "gramine-direct").symlink_to(shutil.which("gramine-direct"))
    monkeypatch.setenv("PATH", f"{tools}:/usr/bin:/bin")
    if not shutil.which("gramine-manifest"):
        result = check(true)
        assert result.verdict == "runs"
        assert "gramine-manifest is not on your PATH" in shown(result)
    (tools / "gramine-manifest").write_text("#!/bin/sh\necho 'ERROR: no such key'; exit 1\n")
    (tools / "gramine-manifest").chmod(0o755)
    result = check(true)
    assert (result.verdict, ids(result)) == ("needs-changes", ["manifest-refused"])
    assert "no such key" in shown(result)


@pytest.mark.parametrize(
    "then", ["ln -s a b$$", "ln -s a b$$; true", "ln -s a b$$ 2>&- && echo 1; :"]
)
def test_on_the_real_files_there_is_one_trial(job, tmp_path, monkeypatch, then):
    monkeypatch.setenv("ENCLAVELAB_IN_PLACE", "1")
    (tmp_path / "run.sh").write_text(f"echo run >> log; {then}")
    result = check(job("sh", "run.sh"))
    assert (tmp_path / "log").read_text() == "run\nrun\n"
    assert result.verdict == "unsure"
    assert "ran on your real files" in shown(result)


def test_the_screen_leaves_out_what_every_program_meets(job, tmp_path):
    configure("gramine", job("true"), directory=tmp_path / "out")
    for manifest in (None, tmp_path / "out/app.manifest.template"):
        result = check(job("true"), manifest=manifest, confirm=False)
        assert result.tolerated
        assert "Tolerated" not in shown(result)


def test_the_fix_says_where_a_mock_goes(job, program):
    fix = check(job(program("features"), "touch"), confirm=False).findings[0].fix
    assert "sys.debug__mock_syscalls" in fix
    assert "first line of the template" in fix


def test_the_fix_for_an_unlisted_file_says_that_links_do_not_count():
    refusal = Refusal("file-unlisted", "execve", 13, 1, "/bin/sh", 1, False)
    [finding] = findings_of(runtime_named("gramine"), [refusal], "error")
    assert "even if that is a link" in finding.fix
