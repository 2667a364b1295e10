"""What cannot be recorded or read gets its cause and fix, and leaves nothing behind."""

import os
import resource
import shutil
import signal
import subprocess

import psutil
import pytest

from enclavelab import _native
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.profiles import open_profile
from support import ENCLAVELAB, enclavelab, eventually, is_gone

FORMAT_OFFSET = 16


def assert_refused(result: subprocess.CompletedProcess[str], status: int, cause: str) -> None:
    assert result.returncode == status, result.stderr
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 2


@pytest.fixture
def setuid_program(public_path):
    """It does nothing, and belongs to a user that no process runs as."""
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    path = shutil.copy("/bin/true", public_path / "setuid")
    os.chown(path, 65533, 65533)
    path.chmod(0o4755)
    return path


def test_a_setuid_target(nobody, setuid_program, public_path):
    result = nobody.enclavelab("record", "-o", "out", "--", setuid_program, cwd=public_path)
    assert_refused(result, 2, "is setuid")
    assert os.listdir(public_path) == ["setuid"]


def test_a_setuid_child_is_a_gap(recorded, setuid_program):
    profile = recorded("sh", "-c", f"{setuid_program} && true")
    (note,) = profile.gap_notes()
    assert f"{setuid_program} could not be recorded" in note


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"just text\n", "not an x86-64 Linux program"),
        (b"", "not an x86-64 Linux program"),
        (b"\x7fELF\x01\x01\x01" + bytes(200), "not an x86-64 Linux program"),
        (b"#!/bin/sh\r\necho\r\n", r"interpreter '/bin/sh\\r'"),
        (b"#!/no/such/file\n", "interpreter '/no/such/file'"),
    ],
    ids=["text", "empty", "32-bit", "crlf", "no-interpreter"],
)
def test_a_file_that_is_no_program(recorded, tmp_path, content, cause):
    (tmp_path / "target").write_bytes(content)
    (tmp_path / "target").chmod(0o755)
    with pytest.raises(BadInput, match=cause):
        recorded("./target")
    assert os.listdir(tmp_path) == ["target"]


def test_the_notice_spells_out_control_characters(tmp_path):
    result = enclavelab("record", "-o", "a\x1b[2J", "--", "true", cwd=tmp_path)
    assert "a\\x1b[2J" in result.stderr
    assert "\x1b" not in result.stderr


def test_io_uring_is_a_gap(recorded, program):
    if subprocess.run([program("known"), "io_uring"]).returncode != 0:
        pytest.skip("this kernel does not allow io_uring")
    assert "io-uring" in [gap.kind for gap in recorded(program("known"), "io_uring").gaps]


def test_a_crash_keeps_the_earlier_profile(recorded, program, tmp_path):
    earlier = recorded("true").path.read_bytes()
    with pytest.raises(JobFailed, match="SIGSEGV"):
        recorded(program("signals"), "dies_of_a_fault")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


def test_too_many_threads(recorded, program):
    with pytest.raises(BadInput, match="more than 4,096 threads"):
        recorded(program("known"), "threads", _native.MAX_THREADS + 10, "stay")


def test_the_size_limit(recorded, program, tmp_path):
    with pytest.raises(BadInput, match="reached its limit of 1"):
        recorded(program("known"), "calls_for_ever", limit=1 << 20)
    assert os.listdir(tmp_path) == []


def test_a_limit_on_file_size(program, tmp_path):
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    command = ["record", "-o", "out", "--", program("known"), "calls_for_ever"]
    result = enclavelab(*command, cwd=tmp_path, preexec_fn=limit)
    assert_refused(result, 2, "shared memory")
    assert "ulimit -f" in result.stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("prepare", "work", "cause"),
    [
        ("export TMPDIR=$PWD/small", "calls_for_ever", "TMPDIR"),
        ("cd small; cat /dev/zero > filler 2> /dev/null", "clocks", "out"),
    ],
    ids=["while-recording", "while-writing"],
)
def test_a_full_disk(program, tmp_path, prepare, work, cause):
    (tmp_path / "small").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=256k none small"
    if subprocess.run([*private, mount], cwd=tmp_path).returncode != 0:
        pytest.skip("a small file system cannot be mounted here")
    script = f'{mount}; {prepare}; "$@"; status=$?; ls -A; exit $status'
    command = [*ENCLAVELAB, "record", "-o", "out", "--", program("known"), work, "1"]
    result = subprocess.run(
        [*private, script, "sh", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert_refused(result, 2, cause)
    assert "space" in result.stderr
    assert set(result.stdout.split()) <= {"done", "small", "filler"}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda good: good[: len(good) // 2], "cut short"),
        (lambda good: good[:-1], "cut short"),
        (lambda good: b"", "cut short"),
        (lambda good: b'{"format": 1}', "not an enclavelab profile"),
        (lambda good: good[:FORMAT_OFFSET] + b"\x63" + good[FORMAT_OFFSET + 1 :], "format 99"),
        (lambda good: good[:-60] + bytes(8) + good[-52:], "damaged"),
    ],
    ids=["half", "last-byte", "empty", "foreign", "newer", "damaged"],
)
def test_a_profile_that_cannot_be_read(recorded, damage, cause):
    path = recorded("true").path
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BadInput, match=cause):
        open_profile(path)


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_stopping_the_recorder_leaves_nothing(tmp_path, sent, status):
    script = "trap '' INT; sleep 600 & setsid sleep 600 & echo started; wait"
    with subprocess.Popen(
        [*ENCLAVELAB, "record", "-o", "out", "--", "sh", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as recorder:
        assert recorder.stdout.readline() == b"started\n"
        tree = psutil.Process(recorder.pid).children(recursive=True)
        recorder.send_signal(sent)
        assert recorder.wait() == status
    assert len(tree) >= 3
    assert eventually(lambda: all(map(is_gone, tree)))
    assert os.listdir(tmp_path) == []
