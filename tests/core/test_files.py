import errno
import os
import signal
import subprocess
import sys

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.core.files import atomic_write, check_writable, read_toml, write_text
from enclavelab.core.machine import this_machine


def test_the_file_changes_only_at_the_end_and_keeps_its_mode(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(0o600)
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert (os.listdir(tmp_path), path.read_text()) == (["out"], "old")
    assert (os.listdir(tmp_path), path.read_text()) == (["out"], "new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_kill_9_leaves_nothing(tmp_path):
    script = """
import os
from enclavelab.core.files import atomic_write
with atomic_write("out") as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    )
    assert os.listdir(tmp_path) == []


def test_a_full_disk_is_explained_and_leaves_nothing(tmp_path):
    with pytest.raises(BadInput, match="disk is full"), atomic_write(tmp_path / "out"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert os.listdir(tmp_path) == []


def test_a_file_system_without_unnamed_files(tmp_path, monkeypatch):
    real_open = os.open

    def open_without_tmpfile(path, flags, *rest, **options):
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            raise OSError(errno.EOPNOTSUPP, "Operation not supported")
        return real_open(path, flags, *rest, **options)

    monkeypatch.setattr(os, "open", open_without_tmpfile)
    write_text(tmp_path / "out", "whole")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "linked")
    assert (tmp_path / "real").read_text() == "linked"
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(tmp_path / "pipe", "piped")
        assert reader.read() == "piped"


@pytest.mark.parametrize(("name", "cause"), [("no/out", "there is no folder"), (".", "a folder")])
def test_a_bad_path_is_found_before_the_work(tmp_path, name, cause):
    with pytest.raises(BadInput, match=cause):
        check_writable(tmp_path / name)


def test_toml_as_windows_saves_it(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbfa = 1\r\nb = "\xc3\xa9"\r\n')
    assert read_toml(tmp_path / "a.toml") == {"a": 1, "b": "é"}


@pytest.mark.parametrize("content", [b"a = 1\nb = oops\n", b"a = 1\nb = '\xe9'\n"])
def test_bad_toml_names_its_line(tmp_path, content):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(BadInput, match="line 2"):
        read_toml(tmp_path / "a.toml")


def test_the_machine_is_described():
    machine = this_machine()
    assert 1 <= machine.cores <= len(os.sched_getaffinity(0))
    assert machine.kernel == os.uname().release
    assert machine.memory_bytes > 1 << 26
