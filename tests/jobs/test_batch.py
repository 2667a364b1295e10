import os
import re
import sys
import time
from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.processes import tree
from enclavelab.processes.counters import SOFTWARE, Event, Reading, hardware_events

BURN = "import time\nwhile time.process_time() < 0.2: pass"
PAGE_FAULTS = Event(SOFTWARE, 2)


def job(*command, **target):
    return Job(target={"command": [*map(str, command)], **target})


def output_of(the_job, **launch):
    return run_job(the_job, Launch(output="capture", **launch)).output


@pytest.mark.parametrize(
    ("output", "expected"), [("inherit", ("out\n", "err\n")), ("stderr", ("", "out\nerr\n"))]
)
def test_output_passes_through(capfd, output, expected):
    run_job(job("sh", "-c", "echo out; echo err >&2"), Launch(output=output))
    assert capfd.readouterr() == expected


def test_the_window_is_on_the_monotonic_clock():
    before = time.monotonic_ns()
    outcome = run_job(
        job(sys.executable, "-c", "import time; print(time.monotonic_ns())"),
        Launch(output="capture"),
    )
    assert before < outcome.window_start_ns < int(outcome.output) < outcome.window_end_ns


def test_cpu_time_includes_children_and_orphans():
    script = '"$0" -c "$1"; (setsid "$0" -c "$1" &) | cat'
    assert run_job(job("sh", "-c", script, sys.executable, BURN)).cpu_seconds >= 0.39


def test_peak_memory_is_the_targets_own():
    big = run_job(job(sys.executable, "-c", "b'x' * (200 << 20)"))
    assert 200 << 20 < big.peak_resident_bytes < 260 << 20
    assert (run_job(job("true")).peak_resident_bytes or 0) < 5 << 20


def test_ignoring_sigchld_is_flagged():
    script = "import signal, time; signal.signal(signal.SIGCHLD, signal.SIG_IGN); time.sleep(1.2)"
    assert "SIGCHLD" in run_job(job(sys.executable, "-c", script)).warnings[0]


def test_folder_environment_and_input(tmp_path):
    (tmp_path / "in").write_text("text")
    the_job = job("sh", "-c", "echo $PWD $A $B; cat", stdin="in", env={"A": "a"})
    assert output_of(the_job.in_folder(tmp_path), env={"B": "b"}) == f"{tmp_path} a b\ntext"


def test_a_prefix_gets_the_targets_arguments_and_descriptors(tmp_path):
    with open(tmp_path / "log", "w") as log:
        prefix = ["sh", "-c", f'echo "$@" > /dev/fd/{log.fileno()}', "wrapper"]
        run_job(job("true", "a"), Launch(prefix=prefix, pass_fds=[log.fileno()]))
    assert (tmp_path / "log").read_text() == "true a\n"


def test_pinning():
    cpu = max(os.sched_getaffinity(0))
    the_job = job("grep", "Cpus_allowed_list", "/proc/self/status")
    assert output_of(the_job, target_cpus=[cpu]).split()[1] == str(cpu)
    with pytest.raises(BadInput, match="Cannot run on processors"):
        output_of(the_job, target_cpus=[9999])


def test_store_bypass_is_disabled_or_refused():
    the_job = job("grep", "Store_Bypass", "/proc/self/status")
    if re.search(r"Store_Bypass:\s+(thread|globally)", Path("/proc/self/status").read_text()):
        assert "mitigated" in output_of(the_job, ssbd=True)
    else:
        with pytest.raises(BadInput, match="Leave out --ssbd"):
            output_of(the_job, ssbd=True)


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [("exit 3", 3, "exited with status 3"), ("kill -SEGV $$", -11, "killed by SIGSEGV")],
)
def test_a_failing_target(tmp_path, script, status, message):
    the_job = job("sh", "-c", script).in_folder(tmp_path)
    assert run_job(the_job, check=False).exit_status == status
    with pytest.raises(JobFailed, match=message):
        run_job(the_job)


def test_timeout():
    with pytest.raises(JobFailed, match="still running after 100 ms"):
        run_job(job("sleep", "600", timeout="100ms"))


def test_abort_stops_the_job(tmp_path):
    def abort():
        return BadInput("disk is full") if (tmp_path / "started").exists() else None

    the_job = job("sh", "-c", "touch started; sleep 600").in_folder(tmp_path)
    with pytest.raises(BadInput, match="disk is full"):
        run_job(the_job, Launch(abort=abort))
    assert tree.descendants(os.getpid()) == []


@pytest.mark.parametrize(
    ("command", "content", "mode", "message"),
    [
        ("sleeep", "", 0o644, "Did you mean 'sleep'"),
        ("sleep 1", "", 0o644, "each argument separately"),
        ("my-tool", "#!/bin/sh\n", 0o755, "Write ./my-tool"),
        ("./other", "", 0o644, "Command not found"),
        ("./", "", 0o644, "is a folder"),
        ("./my-tool", "#!/bin/sh\n", 0o644, "chmod"),
        ("./my-tool", "echo\n", 0o755, "#! line"),
        ("./my-tool", "#!/bin/sh\r\n", 0o755, "carriage return"),
    ],
)
def test_a_command_that_cannot_run(tmp_path, command, content, mode, message):
    (tmp_path / "my-tool").write_text(content)
    (tmp_path / "my-tool").chmod(mode)
    with pytest.raises(BadInput, match=message):
        run_job(job(command).in_folder(tmp_path))


def test_counters_follow_children_and_absent_ones_are_absent():
    script = "import mmap; m = mmap.mmap(-1, 4096 * 5000); m[::4096] = bytes(5000)"
    events = {"faults": PAGE_FAULTS, "missing": Event(SOFTWARE, 9999)}
    the_job = job("sh", "-c", '"$0" -c "$1"; "$0" -c "$1"; true', sys.executable, script)
    counters = run_job(the_job, Launch(events=events)).counters
    if not counters:
        pytest.skip("this kernel does not let us use perf_event")
    assert list(counters) == ["faults"]
    assert counters["faults"] >= 10_000


def test_a_shared_counter_is_scaled_and_an_idle_one_is_absent():
    assert Reading(150, 500, 200).since(Reading(50, 100, 100)) == 400
    assert Reading(0, 500, 0).since(Reading()) is None


def test_raw_events_are_only_for_processors_known_to_have_them():
    intel = {"vendor_id": "GenuineIntel", "cpu family": "6"}
    assert "page_walk_cycles" in hardware_events(intel | {"model": "143"})
    assert "page_walk_cycles" not in hardware_events(intel | {"model": "1"})
    assert "page_walk_cycles" not in hardware_events({"vendor_id": "AuthenticAMD", "model": "143"})
