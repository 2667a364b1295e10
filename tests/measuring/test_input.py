"""Every run gets the whole input, however and whenever it comes."""

import os
import socket
import subprocess
import sys

import pytest

import runtimes

RUN = f"{sys.executable} -m enclavelab run --runs 1 --show-output"
IMPATIENT = """
import sys
from enclavelab.jobs import Launch, inputs
from enclavelab.jobs.reading import job_from_command_line
from enclavelab.measure import measure
inputs._PATIENCE_SECONDS = 0.01
job = job_from_command_line(sys.argv[2:])
measure(job, on=["native"], runs=2, warmup=int(sys.argv[1]), launch=Launch()).raise_if_failed()
"""


def counts(script, cwd):
    done = subprocess.run(["bash", "-c", script], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [line.split()[0] for line in done.stderr.splitlines() if line[:1].isdigit()]


def test_a_slow_pipe_reaches_every_backend_and_the_rehearsal(tmp_path, monkeypatch):
    runtimes.use_standins(tmp_path / "runtime", monkeypatch)
    target = "sh -c 'test $(wc -l) = 1000 && echo 1000'"
    on = "--on native --on emulator --on gramine-direct"
    assert counts(f"(sleep 2; seq 1000) | {RUN} {on} -- {target}", tmp_path) == ["1000"] * 6


@pytest.mark.parametrize("rest", ["wc -l <(seq 1000)", "sh -c 'wc -l <&3' 3< lines"])
def test_another_descriptor_is_read_afresh_too(rest, tmp_path):
    assert counts(f"seq 1000 > lines; {RUN} --on native -- {rest}", tmp_path) == ["1000"] * 2


def start(warmup, *words, stdin=subprocess.PIPE):
    command = [sys.executable, "-c", IMPATIENT, str(warmup), *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, stdin=stdin, text=True, **pipes)


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_an_input_that_never_ends_does_not_hold_up_a_job_that_reads_none(kind):
    ends = os.pipe() if kind == "pipe" else [each.detach() for each in socket.socketpair()]
    output, errors = start(0, "echo", "ran", stdin=ends[0]).communicate(timeout=60)
    for end in ends:
        os.close(end)
    assert output == "ran\nran\n"
    assert "open but silent" in errors


@pytest.mark.parametrize("warmup", [1, 0])
def test_a_late_input_is_passed_on_and_the_wait_is_never_counted(warmup):
    process = start(warmup, "sh", "-c", "echo reading; wc -l")
    assert process.stdout.readline() == "reading\n"
    output, errors = process.communicate("line\n" * 50_000, timeout=60)
    assert output.split()[::2] == ["50000"] * (2 + warmup)
    assert ("may include the wait" in errors) == (warmup == 0) == bool(process.returncode)
