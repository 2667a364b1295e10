"""What a profile says about programs whose work is known."""

import re
import secrets
import subprocess
import sys
from collections import Counter

import pytest

from enclavelab.core.units import MIB
from enclavelab.profiles import Profile
from support import need

ZSTD_MAGIC = bytes.fromhex("28b52ffd")

INSERTS = "pragma synchronous=off; drop table if exists t; create table t(x);" + (
    "insert into t values (1);" * 300
)
PYTHON_LOOP = "import json, os\nfor _ in range(2000): os.stat('.'); open(os.devnull).close()"
COUNTED = {
    "sqlite3": lambda _: [need("sqlite3", "sqlite3"), "data.db", INSERTS],
    "pipeline": lambda _: [
        "sh",
        "-c",
        "dd if=/dev/zero bs=1 count=3000 status=none | dd bs=1 status=none | dd bs=1 of=/dev/null",
    ],
    "threads": lambda program: [program("known"), "ping_pong", "2000"],
    "python": lambda _: [sys.executable, "-c", PYTHON_LOOP],
}


def calls(profile: Profile) -> Counter[str]:
    return Counter({use.name: use.calls for use in profile.totals.by_syscall})


@pytest.mark.parametrize("name", COUNTED)
def test_syscall_counts_match_strace(recorded, program, tmp_path, name):
    command = COUNTED[name](program)
    strace = [need("strace", "strace"), "-f", "-c", "-U", "name,calls", "-o", "counts"]
    subprocess.run([*strace, *command], cwd=tmp_path, check=True)
    rows = re.findall(r"^(\w+) +(\d+)$", (tmp_path / "counts").read_text(), re.MULTILINE)
    expected = Counter({syscall: int(count) for syscall, count in rows})
    total = expected.pop("total")
    (tmp_path / "data.db").unlink(missing_ok=True)

    profile = recorded(*command)

    seen = calls(profile)
    assert total > 5000
    assert profile.totals.syscalls == seen.total()
    assert ((seen - expected) + (expected - seen)).total() <= total / 100


@pytest.mark.parametrize("static", [False, True])
def test_glibc_clock_reads(recorded, program, static):
    totals = recorded(program("known", static=static), "clocks", 10_000).totals
    assert totals.clock_reads == pytest.approx(30_000, abs=5)
    assert totals.syscalls < 100


def test_go_clock_reads(recorded, program):
    totals = recorded(program("server"), "clocks", 200_000).totals
    assert 200_000 <= totals.clock_reads < 210_000


def test_raw_syscalls_name_their_library(recorded, program):
    executable, library = program("known"), program("libraw")
    profile = recorded(executable, "raw_calls", library)
    sources = {profile.files[raw.path].path: raw.calls for raw in profile.totals.raw_sources}
    assert sources == {str(library): 300, str(executable): 200}
    assert (profile.totals.raw_syscalls, calls(profile)["getppid"]) == (500, 600)


def test_file_paths_and_bytes(recorded, program, tmp_path):
    (tmp_path / "input").write_bytes(bytes(12_345))
    (tmp_path / "folder").mkdir()
    files = {file.path: file for file in recorded(program("known"), "files").files}
    source, copy = files[f"{tmp_path}/input"], files[f"{tmp_path}/folder/output"]
    assert (source.bytes_read, source.size, source.written) == (12_345, 12_345, False)
    assert (copy.bytes_written, copy.size, copy.created) == (24_690, 24_690, True)
    assert not files[f"{tmp_path}/missing"].found
    assert files[str(program("known"))].executed


def test_peak_mapped_memory(recorded, program):
    sizing = recorded(program("known"), "maps", 300).sizing
    assert 300 * MIB < sizing.peak_mapped_bytes < 320 * MIB
    assert sizing.working_set_bytes < 8 * MIB


def test_threads_that_sleep_until_they_are_killed_count_towards_the_peak(recorded):
    script = """
import os, threading, time
for _ in range(5):
    threading.Thread(target=os.read, args=(os.pipe()[0], 1), daemon=True).start()
    time.sleep(0.02)
"""
    assert recorded(sys.executable, "-S", "-c", script).sizing.peak_threads == 6


def test_a_thread_stays_in_its_process_if_its_maker_does_nothing_more(recorded, program):
    for _ in range(5):
        profile = recorded(program("heir"))
        assert [process.peak_threads for process in profile.processes] == [2]


def test_peak_threads(recorded, program):
    profile = recorded(program("known"), "threads", 12)
    assert (profile.sizing.peak_threads, profile.threads) == (13, 25)


def test_peak_processes(recorded, program):
    profile = recorded(program("known"), "children", 5)
    assert (profile.sizing.peak_processes, profile.sizing.peak_threads) == (6, 1)
    assert [process.parent for process in profile.processes] == [None] + [0] * 10


@pytest.mark.parametrize(("role", "peak"), [("idle_children", 6), ("doomed_children", 2)])
def test_a_process_that_is_killed_lives_until_then(recorded, program, role, peak):
    assert recorded(program("known"), role, 5).sizing.peak_processes == peak


def test_a_killed_child_loses_no_call(recorded, program):
    assert calls(recorded(program("known"), "killed_child", 12_345))["getppid"] == 12_345


def test_exec_is_followed_without_an_environment(recorded, program):
    executable = program("known", static=True)
    profile = recorded("env", "-i", executable, "killed_child", 100)
    assert calls(profile)["getppid"] == 100
    assert profile.files[profile.processes[0].executable].path == str(executable)


def test_cpu_time_is_what_the_program_used(recorded, program):
    totals = recorded(program("known"), "computes", 400).totals
    assert totals.user_ns + totals.kernel_ns == pytest.approx(400e6, rel=0.15)


def test_sleep_is_not_cpu_time(recorded, program):
    totals = recorded(program("known"), "sleeps", 400).totals
    assert totals.user_ns + totals.kernel_ns < totals.elapsed_ns / 4


def test_no_payload_or_environment_value_is_kept(recorded, tmp_path):
    payload, value = secrets.token_hex(8), secrets.token_hex(8)
    (tmp_path / "input").write_text(payload * 100)
    script = 'cat input | tee copy; echo "$THE_NAME" > other; env /bin/echo "$THE_NAME"'
    profile = recorded("sh", "-c", script, env={"THE_NAME": value})

    # Each frame follows its length.
    stored = profile.path.read_bytes()
    starts = [match.start() for match in re.finditer(re.escape(ZSTD_MAGIC), stored)]
    frames = [stored[at:][: int.from_bytes(stored[at - 4 : at], "little")] for at in starts]
    unpack = [need("zstd", "zstd"), "--decompress"]
    content = subprocess.run(unpack, input=b"".join(frames), capture_output=True, check=True).stdout

    assert len(frames) == 5  # the stacks and their samples among them
    assert b"THE_NAME" in content
    assert f"{tmp_path}/copy".encode() in content
    assert payload.encode() not in content + stored
    assert value.encode() not in content + stored
