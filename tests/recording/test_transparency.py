"""A recorded program prints what it prints natively, and ends in the same way."""

import subprocess
import sys

import pytest

import programs
from enclavelab.core.errors import JobFailed
from enclavelab.processes.spec import describe_exit

CASES = programs.cases("signals", "cancel", "processes", "memory", "restricted")
STATIC_CASES = [
    ("signals", "stack_overflow_on_alternate_stack"),
    ("signals", "storm_keeps_registers"),
    ("cancel", "cancelling_runs_destructors"),
    ("processes", "own_name_and_file"),
    ("processes", "spawning"),
    ("memory", "big_read"),
]


@pytest.fixture
def compare(recorded, tmp_path, capfd):
    def run(*command: object) -> str:
        native = subprocess.run(
            command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, close_fds=False
        )
        assert native.stdout
        assert native.returncode != programs.FAILED_CHECK, native.stdout
        capfd.readouterr()
        ending, gaps = describe_exit(0), []
        try:
            gaps = recorded(*command).gaps
        except JobFailed as error:
            ending = error.cause
        assert capfd.readouterr().out == native.stdout
        assert describe_exit(native.returncode) in ending
        assert "unrecorded-child" not in [gap.kind for gap in gaps]
        return native.stdout

    return run


@pytest.mark.parametrize(("name", "case"), CASES)
def test_dynamic(compare, program, name, case):
    compare(program(name), case)


@pytest.mark.parametrize(("name", "case"), STATIC_CASES)
def test_static(compare, program, name, case):
    compare(program(name, static=True), case)


def test_go_with_collection_and_preemption(compare, program):
    assert compare(program("server"), "stress").startswith(f"{8 * 200 * 1024} runtime error")


def test_python_with_multiprocessing(compare):
    compare(sys.executable, programs.source("pool"))


def test_arguments_are_untouched(compare, program):
    output = compare("env", "-i", "A=é", program("processes"), "describe", "", "a b", "--")
    assert "argument ''\nargument 'a b'\nargument '--'\nvariable 'A=é'\nexecutable" in output


def test_the_environment_is_untouched(recorded, capfd):
    profile = recorded("env", "-0", env={"LD_PRELOAD": ""})
    names = [entry.partition("=")[0] for entry in capfd.readouterr().out.split("\0")[:-1]]
    assert sorted(names) == profile.run.environment_names


def test_a_script_as_the_target(compare, tmp_path):
    script = tmp_path / "script"
    script.write_text('#!/bin/sh -e\necho "$0" "$@"\nexit 3\n')
    script.chmod(0o755)
    assert compare(script, "a", "b") == f"{script} a b\n"
