"""Real programs in each compiled language, whose functions make known shares of the writes.

The shares are of predicted time, which follows from counts and not from this machine's speed.
"""

import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from enclavelab.jobs import Job, Launch
from enclavelab.profiles.recording import record
from enclavelab.profiles.stacks import stack_table
from enclavelab.results import read_result
from images import PATH, busybox, layer, write_layout
from programs import SOURCES
from support import enclavelab, need

PROGRAMS = SOURCES / "shares"
SHARES = {"large": 0.6, "medium": 0.3, "small": 0.1}
JAVA_FLAGS = [
    "-XX:+PreserveFramePointer",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+DumpPerfMapAtExit",
    "-XX:-MethodFlushing",
]
NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]


def installed(program):
    """Java and Node are too large for .ci/run to install."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def predicted(folder, *arguments):
    result = folder / "result.json"
    done = enclavelab("predict", "--json", result, *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    return read_result(result)


def predicted_with_map(folder, *command):
    """The shell learns the process's id, so that its map can be removed."""
    try:
        return predicted(folder, "--", "sh", "-c", 'echo $$ > pid; exec "$@"', "sh", *command)
    finally:
        Path(f"/tmp/perf-{(folder / 'pid').read_text().strip()}.map").unlink(missing_ok=True)


def assert_shares(prediction, prefix="", source=None):
    """About a third of the 10,000 writes are sampled, so chance moves a share by under a point."""
    own = {each.name: each for each in prediction.functions if each.own}
    seconds = Counter({name: own[prefix + name].added_cpu_seconds for name in SHARES})
    shares = {name: value / seconds.total() for name, value in seconds.items()}
    assert shares == pytest.approx(SHARES, abs=0.05)
    assert sum(own[prefix + name].samples for name in SHARES) > 1000
    assert prediction.stacks.notes == []
    for name in SHARES if source else ():
        function, lines = own[prefix + name], (PROGRAMS / source).read_text().splitlines()
        assert Path(function.file).name == source
        start = next(index for index, line in enumerate(lines) if f" {name}(" in line)
        if source.endswith(".js"):  # A perf map has only the line on which a function starts.
            assert function.line == start + 1
        else:
            writes = (index for index in range(start, len(lines)) if "rite" in lines[index])
            assert function.line == next(writes) + 1


def compiled(folder, source, *compiler):
    command = [*compiler, "-o", folder / "shares", PROGRAMS / source]
    subprocess.run(command, check=True, env=os.environ | {"CGO_ENABLED": "0"})
    return ["--", folder / "shares"]


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_c(tmp_path, linking):
    command = compiled(tmp_path, "shares.c", need("gcc", "gcc"), "-O2", "-g", linking)
    assert_shares(predicted(tmp_path, *command), source="shares.c")


def test_rust(tmp_path):
    command = compiled(tmp_path, "shares.rs", need("rustc", "rustc"), "-O", "-g")
    assert_shares(predicted(tmp_path, *command), "shares::", "shares.rs")


def test_stripped_go(tmp_path):
    command = compiled(tmp_path, "shares.go", need("go", "golang-go"), "build", "-ldflags=-s -w")
    assert_shares(predicted(tmp_path, *command), "main.", "shares.go")


def test_java(tmp_path):
    java, javac = installed("java"), installed("javac")
    subprocess.run([javac, "-d", tmp_path, PROGRAMS / "Shares.java"], check=True)
    # -Xbatch waits for the compiler, however busy the machine is.
    prediction = predicted_with_map(tmp_path, java, *JAVA_FLAGS, "-Xbatch", "Shares")
    assert_shares(prediction, "Shares.")


def test_node(tmp_path):
    command = [installed("node"), *NODE_FLAGS, PROGRAMS / "shares.js"]
    assert_shares(predicted_with_map(tmp_path, *command), source="shares.js")


@pytest.mark.parametrize(
    ("command", "flags"), [(["java", "-version"], JAVA_FLAGS), (["node", "-e", "0"], NODE_FLAGS)]
)
def test_a_missing_perf_map_gets_its_flags(tmp_path, command, flags):
    installed(command[0])
    (note,) = predicted(tmp_path, "--", *command).stacks.notes
    assert " ".join(flags) in note


def test_node_without_its_second_flag_gets_that(tmp_path):
    command = [installed("node"), NODE_FLAGS[0], "-e", "0"]
    (note,) = predicted_with_map(tmp_path, *command).stacks.notes
    assert f"Add {NODE_FLAGS[1]} " in note


def test_a_perf_map_in_an_image_is_read(tmp_path):
    compiled(tmp_path, "compiles.c", need("gcc", "gcc"), "-O2", "-static")
    files = busybox() | {"shares": tmp_path / "shares"}
    image = write_layout(tmp_path / "image", [layer(files)], Cmd=["/shares"], Env=[PATH])
    stacks = predicted(tmp_path, "--image", image).stacks
    names = [[stacks.frames[index].name for index in each.frames] for each in stacks.stacks]
    assert ["main", "made at run time"] in [each[-2:] for each in names]


def table_of(folder, *command, on_copy=False, **target):
    job = Job(target={"command": list(map(str, command)), "cwd": str(folder), **target})
    return stack_table(record(job, folder / "profile", launch=Launch(on_copy=on_copy)))


@pytest.mark.parametrize("in_image", [False, True])
def test_a_perf_map_on_a_copy_is_read(tmp_path, in_image):
    _, program = compiled(tmp_path, "compiles.c", need("gcc", "gcc"), "-O2", "-static")
    if in_image:
        image = write_layout(tmp_path / "image", [layer({"shares": program})], Env=[PATH])
        table = table_of(tmp_path, "/shares", on_copy=True, image=str(image), cwd="/")
    else:
        table = table_of(tmp_path, program, on_copy=True)
    assert "made at run time" in {frame.name for frame in table.frames}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_the_perf_map_of_a_program_that_changes_user_is_read(tmp_path):
    """It runs on a copy, so that it leaves no map, and there the map must keep its owner."""
    _, program = compiled(tmp_path, "compiles.c", need("gcc", "gcc"), "-O2")
    table = table_of(tmp_path, program, 54321, on_copy=True)
    assert "made at run time" in {frame.name for frame in table.frames}


def test_a_perf_map_that_was_written_and_lost_gets_no_flags(tmp_path):
    removes = "fs.unlinkSync(`/tmp/perf-${process.pid}.map`)"
    (note,) = table_of(tmp_path, installed("node"), *NODE_FLAGS, "-e", removes).notes
    assert "could not be read" in note
    assert "--perf" not in note


def test_a_program_has_the_name_that_it_was_run_by(tmp_path):
    """A script is not its interpreter, which keeps its own name."""
    _, program = compiled(tmp_path, "shares.c", need("gcc", "gcc"), "-O2", "-s")
    (tmp_path / "server").symlink_to(program)
    (tmp_path / "script").write_text(f"#!{program}\n")
    (tmp_path / "script").chmod(0o755)
    for command, name in {"./server": "server", "./script": "shares"}.items():
        own = [frame for frame in table_of(tmp_path, command).frames if frame.own]
        assert {frame.module for frame in own} == {name}
        assert all(frame.name.startswith(f"{name}+0x") for frame in own)
