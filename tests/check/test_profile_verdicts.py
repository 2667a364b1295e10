"""What a profile alone may conclude, and what --max-slowdown does where that is not enough."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from enclavelab.check import check
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import record
from enclavelab.results import Finding, read_result
from enclavelab.runtimes.judging import Judgement, combined
from support import enclavelab

SHARE = "import mmap, os, sys; memory = mmap.mmap(-1, 4096)\n"
FORK = "os.wait() if os.fork() else os._exit(0)"
EXEC = "os.wait() if os.fork() else os.execv(sys.executable, [sys.executable, '-Sc', ''])"


@pytest.fixture
def recorded(tmp_path):
    def make(*command):
        target = {"command": [*map(str, command)], "cwd": str(tmp_path), "stdin": os.devnull}
        return record(Job(target=target), tmp_path / "profile")

    return make


@pytest.fixture
def python(recorded):
    return lambda script: recorded(sys.executable, "-Sc", script)


def answer(profile):
    result = check(profile)
    return result.verdict, {finding.id for finding in result.findings}


def with_file(profile, number, path):
    files = [*profile.files]
    files[number] = replace(files[number], path=path, executed=True)
    return profile.model_copy(update={"files": files})


def as_released(profile):
    old = [each.model_copy(update={"shared_with_parent": None}) for each in profile.processes]
    return profile.model_copy(update={"processes": old})


def test_a_child_that_runs_the_same_program_shares_nothing(python):
    profile = python(SHARE + EXEC)
    assert answer(profile) == ("unsure", set())
    assert answer(as_released(profile)) == ("unsure", {"shared-memory"})


def test_a_child_that_runs_no_program_shares_memory(python):
    profile = python(SHARE + FORK)
    assert answer(profile) == answer(as_released(profile)) == ("cannot-run", {"shared-memory"})


def test_under_occlum_a_fork_is_the_obstacle_and_a_shared_file_takes_a_setting(python):
    def under_occlum(script):
        result = predict(python(script), resolve_settings(runtime="occlum"))
        return result.verdict, {finding.id: finding for finding in result.findings}

    verdict, findings = under_occlum(SHARE + FORK)
    assert (verdict, "fork" in findings, "shared-memory" in findings) == ("cannot-run", True, False)
    assert "Gramine has no such limit, but cannot run this program" in findings["fork"].fix
    assert "check it with --runtime gramine" in under_occlum(f"import os; {FORK}")[1]["fork"].fix
    maps = "import mmap; f = open('m', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = 1"
    spawns = f"os.posix_spawn(sys.executable, [sys.executable, '-Sc', {maps!r}], os.environ)"
    verdict, findings = under_occlum(
        f"import os, sys; f = open('m', 'wb'); f.write(bytes(4096)); f.close()\n{maps}\n"
        f"{spawns}; os.wait(); m[0]"
    )
    assert verdict != "cannot-run"
    assert "enable_posix_shm" in findings["shared-memory"].fix


def test_a_known_program_excuses_only_its_own_memory(python):
    profile = python(SHARE + FORK)
    program = profile.processes[1].executable
    other = next(n for n, use in enumerate(profile.files) if use.path.endswith("libc.so.6"))
    for path in ("/opt/nginx", "/dev/shm/sem.loky-1-a"):
        verdict, ids = answer(with_file(profile, other, path))
        assert (verdict, "shared-memory" in ids) == ("cannot-run", True)
    assert "shared-memory" not in answer(with_file(profile, program, "/opt/nginx"))[1]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("socket(AF_UNIX, SOCK_STREAM); socketpair(); socket()", ("runs", set())),
        ("socket(AF_UNIX, SOCK_DGRAM)", ("unsure", {"socket-unix-datagram"})),
        ("socketpair(AF_UNIX, SOCK_SEQPACKET)", ("unsure", {"socket-unix-datagram"})),
        ("socket(AF_NETLINK, SOCK_RAW)", ("unsure", {"socket-netlink"})),
    ],
)
def test_a_profile_holds_the_type_of_a_socket(python, call, expected):
    assert answer(python(f"from _socket import *; {call}")) == expected


def test_netlink_is_no_finding_where_only_getaddrinfo_uses_it(python):
    lookup = "from _socket import *; getaddrinfo('127.0.0.1', 80, 0, 0, 0, AI_ADDRCONFIG)"
    profile = python(lookup)
    assert "socket-netlink" not in answer(profile)[1]
    assert "socket-netlink" in answer(profile.model_copy(update={"stacks_at": None}))[1]
    assert "socket-netlink" in answer(python(f"{lookup}; if_nameindex()"))[1]


def test_standard_output_opens_unless_it_is_the_jobs_own_pipe(python):
    script = "import os\n{}\nos.open('/dev/stdout', os.O_WRONLY); os.open('/dev/fd/2', os.O_WRONLY)"
    assert answer(python(script.format("os.pipe()"))) == ("runs", set())
    assert answer(python(script.format("os.dup2(os.pipe()[1], 1)"))) == ("unsure", {"dev-file"})


def test_the_gate_tries_a_job_and_says_that_it_cannot_try_a_profile(program, tmp_path):
    gate = ["predict", "--max-slowdown", "1e9", "--json", "r.json"]
    job = ["-o", "p", "--", program("features"), "timer"]
    done = enclavelab(*gate, *job, cwd=tmp_path, input="")
    result = read_result(tmp_path / "r.json")
    assert (done.returncode, result.verdict, result.basis) == (3, "cannot-run", "predicted")
    assert result.verdict_basis in ("emulated", "no-enclave")
    done = enclavelab(*gate, "--profile", "p", cwd=tmp_path)
    assert done.returncode == 0
    assert "did not try whether the program runs" in done.stderr


def test_the_gate_tries_a_job_before_the_recording_changes_its_files(tmp_path):
    gate = ["predict", "--max-slowdown", "1e9", "--json", "r.json"]
    done = enclavelab(*gate, "--", "mkdir", "made", cwd=tmp_path, input="")
    assert done.returncode == 0, done.stderr
    assert read_result(tmp_path / "r.json").verdict_basis != "predicted"


def test_a_server_that_cannot_run_is_promised_no_throughput(monkeypatch):
    profile = open_profile(Path(__file__).parents[1] / "released/format-1/redis.profile")
    assert predict(profile).server.enclave_throughput > 0
    refuse = lambda *_: Judgement("cannot-run", [])  # noqa: E731
    monkeypatch.setattr("enclavelab.predict.prediction.judge", refuse)
    assert predict(profile).server.enclave_throughput is None


def test_configure_writes_and_succeeds_whatever_the_verdict(recorded, program, tmp_path):
    profile = recorded(program("features"), "append").path
    done = enclavelab("configure", "gramine", "--profile", profile, cwd=tmp_path)
    assert done.stdout.startswith("Verdict   needs changes")
    assert (done.returncode, (tmp_path / "app.manifest.template").exists()) == (0, True)


def test_check_takes_the_name_that_predict_takes(recorded):
    done = enclavelab("check", "--runtime", "sdk-port", "--profile", recorded("true").path)
    assert done.stdout.startswith("Verdict   unsure"), done.stderr


def test_a_part_keeps_all_its_findings_and_another_adds_only_new_ones():
    def found(message, key="", severity="warning"):
        return Finding(id="one", message=message, fix="", key=key, severity=severity)

    own, other = [found("a"), found("b")], [found("c"), found("d", "key")]
    parts = [Judgement("runs", own), Judgement("unsure", other)]
    assert combined(parts) == ("unsure", [*own, other[1]])
    breaking = found("e", severity="error")
    assert combined([*parts, Judgement("cannot-run", [breaking])]).findings == [breaking, other[1]]


def test_a_profile_points_to_its_job_file_since_only_that_has_the_variables(tmp_path):
    target = 'command = ["sh", "-c", "true | cat"]\nenv = { TENANT = "acme" }'
    (tmp_path / "job.toml").write_text(f"[target]\n{target}\n")
    done = enclavelab("record", "job.toml", "--timeout", "9s", "-o", "p", cwd=tmp_path, input="")
    assert done.returncode == 0
    words = ["--timeout", "9s", str(tmp_path / "job.toml")]
    assert predict(tmp_path / "p").check_command[-3:] == words
    (tmp_path / "job.toml").unlink()
    assert predict(tmp_path / "p").check_command[-1] == "true | cat"
