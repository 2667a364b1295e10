"""Python's functions and lines in stacks, for this Python, Debian's, and any others on the PATH."""

import ast
import os
import shutil
import sys

import pytest

from enclavelab.platforms import resolve_settings
from enclavelab.predict.stacks import priced_stacks
from enclavelab.profiles.stacks import stack_table
from programs import source


def interpreters() -> list[str]:
    others = (shutil.which(f"python3.{minor}") for minor in range(11, 15))
    # A version manager's script on the PATH may lead to no interpreter.
    found = {
        os.path.realpath(path) for path in (sys.executable, "/usr/bin/python3", *others) if path
    }
    return sorted(path for path in found if os.path.basename(path) in KNOWN and is_program(path))


def is_program(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


KNOWN = [f"python3.{minor}" for minor in range(11, 15)]
each_python = pytest.mark.parametrize("python", interpreters())


def stacks_of(profile):
    table = stack_table(profile)
    return [[table.frames[index] for index in stack] for stack in table.stacks]


@each_python
def test_stacks_are_those_that_python_sees(recorded, tmp_path, python):
    profile = recorded(python, "-I", "-S", source("python_frames"))
    expected = {
        tuple(ast.literal_eval(line)) for line in (tmp_path / "stacks").read_text().splitlines()
    }
    found = {
        tuple((frame.name, frame.file, frame.line) for frame in stack if frame.language == "python")
        for stack in stacks_of(profile)
        if stack and "getpgrp" in stack[0].name
    }
    assert len(expected) == 22
    assert found == expected
    assert not stack_table(profile).notes


@each_python
def test_three_functions_have_their_shares(recorded, python):
    profile = recorded(python, "-I", "-S", source("python_shares"))
    places = priced_stacks(profile, resolve_settings()).places(syscalls=["pread64"], by="ocalls")
    assert {(place.name, place.line): place.ocalls / 120_000 for place in places} == pytest.approx(
        {("half", 11): 0.5, ("most_of_the_rest", 16): 0.3, ("fifth", 21): 0.2}, abs=0.05
    )


@each_python
def test_native_frames_keep_their_place_and_libraries_are_not_the_users(recorded, python):
    code = """
import ctypes, os, posixpath
def compare(*_): return posixpath.ismount("/") * os.getpgrp()
def sort(): ctypes.CDLL(None).lfind(None, None, ctypes.byref(ctypes.c_size_t(1)), 1, callback)
callback = ctypes.CFUNCTYPE(ctypes.c_int)(compare)
sort()
"""
    stacks = stacks_of(recorded(python, "-I", "-S", "-c", code))
    inside = [stack for stack in stacks if any(frame.name == "ismount" for frame in stack)]
    assert inside
    for stack in inside:
        names = [frame.name for frame in stack]
        order = ["ismount", "compare", "lfind", "sort", "<module>"]
        assert [name for name in names if name in order] == order
        assert [frame.name for frame in stack if frame.own] == ["compare", "sort", "<module>"]
        assert not any("PyEval" in name for name in names)


@pytest.mark.parametrize(
    ("version", "note"),
    [
        ("036300f0", "this release of Python 3.99"),
        ("030b00a1", "this release of Python 3.11"),
        ("030c00f0", "this build of Python 3.12"),
        ("030d00f0", "this build of Python 3.13"),
        ("030b00f0", None),
    ],
)
def test_an_unknown_interpreter_gives_native_frames(recorded, program, version, note):
    environment = {"LD_PRELOAD": str(program("libpretender")), "PRETEND_VERSION": version}
    table = stack_table(recorded("cat", "/dev/null", env=environment))
    assert {frame.language for frame in table.frames} == {"native"}
    assert [note in sentence for sentence in table.notes] == ([True] if note else [])


SLEEPS_DEEP_DOWN = """
import time
def down(depth):
    if depth:
        return down(depth - 1)
    for _ in range(500):
        time.sleep(0.0005)
        sum(range(30000))
down(250)
"""


def test_copying_the_stack_of_a_call_that_slept_is_not_the_programs_time(recorded):
    """The copies take 3 times the sleeps' own CPU time, and a slow machine stretches both alike.

    If they were counted as part of the sleeps, the recorder would have a fifth of those.
    """

    def share():
        totals = recorded(sys.executable, "-I", "-S", "-c", SLEEPS_DEEP_DOWN).totals
        (sleeps,) = (use for use in totals.by_syscall if use.name == "clock_nanosleep")
        return totals.recorder_ns / sleeps.kernel_ns

    # A virtual machine's own stalls count as the sleeps' time, so take the best recording.
    assert any(share() > 0.5 for _ in range(3))
