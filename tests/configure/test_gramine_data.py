"""The encrypted copy of a program's data. The converter is the real one wherever that is."""

import os
import random
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data import pf_crypt
from enclavelab.runtimes.gramine.data.decrypting import decrypt
from enclavelab.runtimes.gramine.data.encrypting import encrypt
from runtimes import use_standins
from support import enclavelab
from under_gramine import HAS_GRAMINE, contents, copy_of, follow, needs_gramine, rendered, shell

APPEND = "echo more >> d/log"


@pytest.fixture
def work(tmp_path, monkeypatch):
    if not HAS_GRAMINE:
        use_standins(tmp_path / "tools", monkeypatch)
    (tmp_path / "work/d").mkdir(parents=True)
    return tmp_path / "work"


def configured(work, script=APPEND, **options):
    options = {"on": "gramine-direct", "force": True, **options}
    return configure("gramine", shell(work, script), None, work / "out", **options)


def back(work, name="back"):
    decrypt(work / "out/app", work / name)
    return Path(f"{work / name}{work}")


def test_a_folder_comes_back_as_it_was(work):
    chance, data = random.Random(1), work / "d"
    folders = [data]
    for number in range(60):
        name = os.fsdecode(chance.choice([b"a b", b"-i", b"caf\xe9", b"\n{{"]) + b"%d" % number)
        path = chance.choice(folders) / name
        if chance.random() < 0.3:
            path.mkdir(chance.choice([0o700, 0o755]))
            folders.append(path)
        else:
            path.write_bytes(chance.randbytes(chance.choice([0, 1, 3072, 3073, 70_000])))
            path.chmod(chance.choice([0o400, 0o600, 0o644, 0o755]))
    configured(work)
    before = contents(data)
    encrypt(work / "out/app")
    copies = contents(copy_of(data, work / "out"))
    assert copies.keys() == before.keys()
    assert all(text.startswith(b"GRAFS_PF") for _, text in copies.values() if text is not None)
    assert contents(back(work) / "d") == contents(data) == before
    with pytest.raises(BadInput, match="exists"):
        back(work)


def test_links_are_followed_and_sockets_left_out(work, monkeypatch):
    (work / "wal").mkdir()
    (work / "wal/1").write_text("segment")
    for name, target in {"wal": "../wal", "loop": ".", "gone": "none", "tmp": "/tmp"}.items():
        (work / "d" / name).symlink_to(target)
    os.mkfifo(work / "d/pipe")
    monkeypatch.chdir(work / "d")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    configured(work)
    said = " ".join(encrypt(work / "out/app"))
    assert f"now a copy: {work}/d/wal." in said
    assert "Left out" in said
    assert {name: text for name, (_, text) in contents(back(work) / "d").items()} == {
        "log": b"more\n",
        "wal": None,
        "wal/1": b"segment",
    }


@pytest.mark.parametrize("shared", ["home", "sticky"])
def test_of_a_shared_folder_only_the_programs_files_are_copied(work, monkeypatch, shared):
    if shared == "home":
        monkeypatch.setenv("HOME", str(work / "d"))
    else:
        (work / "d").chmod(0o1777)
    for name in ("log-wal", "letter", "logic"):
        (work / "d" / name).write_text(name)
    configured(work)
    encrypt(work / "out/app")
    assert contents(back(work) / "d").keys() == {"log", "log-wal"}


def test_the_configurations_own_files_are_not_copied(work):
    profile = shell(work / "d", "echo more >> log")
    for _ in range(2):
        configure("gramine", profile, None, work / "d", on="gramine-direct", force=True)
        encrypt(work / "d/app")
    assert contents(copy_of(work / "d", work / "d")).keys() == {"log"}


def test_doing_it_again_keeps_the_key_and_the_data(work):
    configured(work)
    encrypt(work / "out/app")
    key = work / "out/app.data-key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    before = key.read_bytes(), contents(copy_of(work, work / "out"))
    assert "Encrypted 0 files" in encrypt(work / "out/app")[0]
    profile = shell(work, APPEND)
    shutil.rmtree(work / "d")
    result = configure("gramine", profile, None, work / "out", on="gramine-sgx", force=True)
    encrypt(work / "out/app")
    assert (key.read_bytes(), contents(copy_of(work, work / "out"))) == before
    assert "_sgx_mrsigner" not in result.files[0].text

    key.write_bytes(bytes(16))
    for convert in (encrypt, decrypt):
        with pytest.raises(BadInput, match="another key"):
            convert(work / "out/app")
    key.unlink()
    with pytest.raises(BadInput, match="Put back the key"):
        encrypt(work / "out/app")
    assert not key.exists()


def test_data_stays_in_the_copy_when_a_later_recording_only_reads_it(work):
    configured(work)
    encrypt(work / "out/app")
    job = Job(target={"command": ["cat", "d/log"], "cwd": str(work)})
    result = configure("gramine", job, None, work / "out", force=True)
    assert (result.encrypted, result.host_readable) == ([f"{work}/d"], [])


def test_without_data_it_is_sealed_to_the_signer_and_stays_so(work):
    def manifest(script):
        return rendered(configured(work, script, on="gramine-sgx").files[0].text)

    def mount(manifest):
        return next(each for each in manifest["fs"]["mounts"] if each["path"] == f"{work}/d")

    first = manifest(f"{APPEND}; rm d/log")
    assert (mount(first)["key_name"], first["sgx"]["isvsvn"]) == ("_sgx_mrsigner", 1)
    assert "remote_attestation" not in first["sgx"]
    encrypt(work / "out/app")
    copy_of(work / "d/log", work / "out").write_text("sealed")
    updated = manifest(APPEND)
    encrypt(work / "out/app")
    assert mount(updated) == mount(first)
    assert updated["sgx"]["isvprodid"] == first["sgx"]["isvprodid"] > 0
    assert copy_of(work / "d/log", work / "out").read_text() == "sealed"


def test_a_trial_under_the_throw_away_key_says_that_its_data_cannot_go_on_to_sgx(work):
    notes = configured(work, f"{APPEND}; rm d/log").notes
    assert any(f"{work}/d with a key that anyone" in note and "move" in note for note in notes)


@pytest.mark.parametrize(("library", "wanted"), [(b"1.8", None), (b"enable_recovery", True)])
def test_recovery_is_on_where_gramine_has_it(work, library, wanted):
    (work / "libsysdb.so").write_bytes(library)
    text = configured(work, on="gramine-sgx").files[0].text
    mounts = rendered(text, libos=work / "libsysdb.so")["fs"]["mounts"]
    assert [m.get("enable_recovery") for m in mounts if m.get("type") == "encrypted"] == [wanted]


def test_a_killed_conversion_is_not_taken_for_a_whole_one(work, tmp_path):
    result = configured(work)
    tool, copy = tmp_path / "dying/gramine-sgx-pf-crypt", copy_of(work / "d/log", work / "out")
    tool.parent.mkdir()
    tool.write_text(f"#!/bin/sh\necho part > {copy}; kill -9 $PPID")
    tool.chmod(0o755)
    env = {**os.environ, "PATH": f"{tool.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    assert enclavelab("encrypt", work / "out/app", env=env).returncode == -signal.SIGKILL
    with pytest.raises(BadInput, match="no whole copy"):
        back(work)
    if HAS_GRAMINE:
        follow(result, slice(1, -1))
        done = subprocess.run(result.next_commands[-1], cwd=work / "out", capture_output=True)
        assert done.returncode
        assert b"enclavelab-encrypt-finished" in done.stderr
    assert enclavelab("encrypt", work / "out/app").returncode == 0
    assert enclavelab("decrypt", work / "out/app").returncode == 0
    assert copy_of(work / "d/log", work / "out", "decrypted").read_text() == "more\n"


def test_data_that_changes_meanwhile_is_refused(work, monkeypatch):
    configured(work)
    real = pf_crypt.encrypt_files

    def racing(*arguments):
        real(*arguments)
        (work / "d/log").write_text("a longer line")

    monkeypatch.setattr(pf_crypt, "encrypt_files", racing)
    with pytest.raises(BadInput, match="changed while"):
        encrypt(work / "out/app")
    assert not contents(copy_of(work / "d", work / "out"))


@pytest.mark.parametrize("mode", [0o755, 0o1777], ids=["own", "shared"])
def test_a_file_with_no_name_gets_its_folder_encrypted_and_is_in_no_list(work, mode):
    (work / "d").chmod(mode)
    code = "import os; os.write(os.open('d', os.O_TMPFILE | os.O_RDWR), b'x')"
    result = configured(work, f'{os.path.realpath(sys.executable)} -IS -c "{code}"')
    assert result.encrypted == [str(work / "d")]
    assert [file.name for file in result.files] == ["app.manifest.template", "app.data.json"]
    assert not any("(unnamed)" in file.text for file in result.files)


def test_a_file_is_not_encrypted_twice(work):
    (work / "d/old").write_bytes(b"GRAFS_PF" + bytes(4088))
    configured(work)
    with pytest.raises(BadInput, match="already encrypted"):
        encrypt(work / "out/app")


@needs_gramine
def test_the_program_finds_every_file_and_changes_only_the_copy(work):
    (work / "d/part").mkdir()
    for name in ("unread", "part/read", "part/unread", "part/my.conf"):
        (work / "d" / name).write_text(f"{name}\n")
    script = (
        f"test -e d/made || echo precious > d/made; {APPEND}; read a < d/made; "
        "read b < d/part/read; read c < d/part/my.conf; echo $a $b $c d/* d/part/*"
    )
    result = configured(work, script)
    assert result.host_readable == [f"{work}/d/part/my.conf"]
    before = contents(work / "d")
    native = subprocess.check_output(["sh", "-c", script.replace(APPEND, ":")], cwd=work, text=True)
    assert [follow(result), follow(result)] == [native] * 2
    assert stat.S_IMODE((work / "out/app.manifest").stat().st_mode) == 0o600
    assert contents(work / "d") == before
    assert contents(back(work) / "d") == before | {"log": (before["log"][0], b"more\n" * 3)}


@needs_gramine
def test_a_crash_is_mended_and_a_misplaced_file_refused(work):
    (work / "d/big").write_bytes(bytes(10_000))
    configured(work)
    encrypt(work / "out/app")
    big = copy_of(work / "d/big", work / "out")
    whole = big.read_bytes()
    saved = b"".join(n.to_bytes(8, "little") + whole[n << 12 : n + 1 << 12] for n in (0, 2))
    Path(f"{big}.gramine.recovery").write_bytes(saved)
    big.write_bytes(whole[:58] + b"\1" + whole[59:8192] + bytes(4096) + whole[12288:])
    assert contents(back(work) / "d") == contents(work / "d")
    # Gramine takes the same two files for a crash that it can mend.
    result = configured(work, f"{APPEND}; exec wc -lc d/big")
    (work / "d/log").unlink()  # which the recording changed
    assert follow(result).split()[:2] == ["0", "10000"]

    shutil.copy(big, big.with_name("log"))
    with pytest.raises(BadInput, match="not where Gramine wrote it"):
        back(work, "swapped")
    assert not list(work.glob("swapped*"))
