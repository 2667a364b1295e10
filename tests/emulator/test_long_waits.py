"""The emulator says what it is waiting out, and does not take hours unless it is told to."""

import sys

import pytest

from emulation import quick
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Launch, Target
from enclavelab.measure.backends import waiting
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.sampling import take_sample
from support import enclavelab, find_free_port

FORKS = ["sh", "-c", "/bin/true; /bin/true"]
SERVER = """
import os, socket, sys, time
if sys.argv[2] == "late":
    os.fork()
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
os.fork()
time.sleep(60)
"""


@pytest.fixture(autouse=True)
def nothing_told(monkeypatch):
    monkeypatch.setattr(waiting, "_told", set())


def sample(job, wait_startup=False, **overrides):
    settings, launch = quick("exit", **overrides), Launch(output="capture")
    backend = open_backend("emulator", settings, launch=launch, wait_startup=wait_startup)
    return take_sample(job, backend)


def server(when, **target):
    port = find_free_port()
    command = [sys.executable, "-S", "-c", SERVER, str(port), when]
    return Job(target=Target(command=command, port=port, **target), load={"command": ["true"]})


def test_hours_of_forks_stop_the_command_with_the_cause():
    options = ["--on", "emulator", "--runs", "1", "--set", "build_ns=900s"]
    done = enclavelab("run", *options, "--", *FORKS)
    assert done.returncode == 2
    assert "an enclave for each new process: 15 min (emulated) for 1 fork" in done.stderr
    assert "--timeout" in done.stderr


def test_many_short_forks_are_announced_and_then_stopped(monkeypatch, caplog):
    monkeypatch.setattr(waiting, "TELL_SECONDS", 0.1)
    monkeypatch.setattr(waiting, "MOST_FORK_SECONDS", 1.5)
    job = Job(target=Target(command=["sh", "-c", "for i in $(seq 99); do /bin/true; done"]))
    with pytest.raises(BadInput, match=r"for \d+ forks? so far"):
        sample(job, build_ns="100ms")
    (notice,) = caplog.messages
    assert "It stops at 1.5 s, unless --timeout is given" in notice


def test_a_timeout_is_consent_to_wait(caplog):
    with pytest.raises(JobFailed, match=r"still running .* still making it wait for an enclave"):
        sample(Job(target=Target(command=FORKS, timeout=2, stop_timeout=0.1)), build_ns="900s")
    assert "15 min (emulated)" in caplog.text


def test_another_cost_that_takes_hours(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_SECONDS", 5)
    job = Job(target=Target(command=[sys.executable, "-S", "-c", "bytearray(1 << 25)"]))
    with pytest.raises(BadInput, match="of emulated costs so far, mostly"):
        sample(job, first_use_ns="1s")


def test_a_server_whose_workers_take_hours(monkeypatch):
    # It may be held up between listening and forking.
    monkeypatch.setattr("enclavelab.measure.backends.emulator._CALM_SECONDS", 5)
    with pytest.raises(BadInput, match=r"15 min \(emulated\) for 1 fork"):
        sample(server("early"), build_ns="900s")


def test_a_server_that_cannot_listen_for_forking():
    with pytest.raises(JobFailed, match=r"did not listen .* still making it wait for an enclave"):
        sample(server("late", ready_timeout=2, stop_timeout=0.1), build_ns="900s")


def test_a_start_up_that_is_waited_out_is_announced(monkeypatch, caplog):
    monkeypatch.setattr(waiting, "TELL_SECONDS", 0.1)
    sample(Job(target=Target(command=["true"])), wait_startup=True, build_ns="200ms")
    assert "as --wait-startup asks: 200 ms (emulated)" in caplog.text


def test_a_short_wait_goes_without_a_word(caplog):
    sample(Job(target=Target(command=FORKS)), build_ns="400ms")
    assert not caplog.messages


def test_a_long_job_with_small_costs_goes_on(caplog):
    charged = waiting.Charged({"fork": 100.0, "transitions": 900.0}, 100, user_seconds=3600)
    assert waiting.Patience(Job(target=Target(command=["true"]))).exhausted(charged) is None
    assert not caplog.messages
