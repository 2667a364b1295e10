"""An emulated program prints what it prints natively, and ends in the same way."""

import os
import subprocess
from functools import cache

import pytest

import programs
from emulation import SETUPS, quick
from enclavelab.jobs import Job, Target, run_job
from enclavelab.measure.backends.registry import open_backend

CASES = programs.cases("responders", "signals", "cancel", "processes", "memory", "restricted")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root has privileges to drop")

pytestmark = pytest.mark.parametrize("setup", SETUPS)


@pytest.fixture(scope="module")
def natively(tmp_path_factory):
    @cache
    def run(*command: str) -> tuple[int, str]:
        folder = tmp_path_factory.mktemp("native")
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, text=True, close_fds=False
        )
        assert done.stdout
        assert done.returncode != programs.FAILED_CHECK, done.stdout
        return done.returncode, done.stdout

    return run


@pytest.fixture
def compare(natively, setup, tmp_path, capfd):
    def run(*command: object, runtime: str = "gramine") -> str:
        words = [str(word) for word in command]
        native = natively(*words)
        job = Job(target=Target(command=words, cwd=str(tmp_path), timeout=60))
        capfd.readouterr()
        with open_backend("emulator", quick(setup, runtime)).session(job) as session:
            status = run_job(job, session.launch, check=False).exit_status
        assert (status, capfd.readouterr().out) == native
        return native[1]

    return run


@pytest.mark.parametrize(("name", "case"), CASES)
def test_awkward_programs(compare, program, name, case):
    # Gramine copies a process through OCALLs, and would need a million for this case's forks.
    compare(program(name), case, runtime="scone" if case == "thread_churn" else "gramine")


def test_go_with_collection_and_preemption(compare, program):
    assert compare(program("server"), "stress").startswith(f"{8 * 200 * 1024} runtime error")


@as_root
@pytest.mark.parametrize("blocked_threads", [0, 3])
def test_no_responder_keeps_root(compare, program, blocked_threads):
    output = compare(program("responders"), "drop_privileges", blocked_threads)
    assert output.endswith("= -1 (errno 13)\nUid:\t65534\t65534\t65534\t65534\ndone\n")


@as_root
def test_each_thread_keeps_its_own_rights(compare, program):
    assert "= -1 (errno 13)" in compare(program("responders"), "one_thread_drops_privileges")
