"""What reaches the untrusted host. The host is this machine, with its own folder at out's path."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from enclavelab.configure import configure, decrypt, encrypt, pack
from enclavelab.core.errors import BadInput
from enclavelab.runtimes.gramine.data import installer, pf_crypt
from runtimes import use_standins
from screens import screen_of
from under_gramine import HAS_GRAMINE, contents, copy_of, follow, needs_gramine, shell

SERVE = "read a < d/page; echo $a >> d/log"
CANARY = "canary-77c1e0b4"


@pytest.fixture
def work(tmp_path, monkeypatch):
    if not HAS_GRAMINE:
        use_standins(tmp_path / "tools", monkeypatch)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "work/d").mkdir(parents=True)
    (tmp_path / "work/d/page").write_text(f"{CANARY}\n")
    return tmp_path / "work"


def as_signed(out, text="sgx.debug = false"):
    """In place of the signer, which takes a second."""
    (out / "app.manifest.sgx").write_text(text)
    (out / "app.sig").touch()


@pytest.fixture
def update(work):
    profile = shell(work, SERVE)

    def update():
        configure("gramine", profile, None, work / "out", on="gramine-sgx", force=True)
        encrypt(work / "out/app")
        as_signed(work / "out")
        pack(work / "out/app")
        send(work)

    update()
    return update


def send(work):
    """As scp -r does: over what was sent before, and with new times."""
    options = {"copy_function": shutil.copyfile, "dirs_exist_ok": True}
    shutil.copytree(work / "out/app.host", work / "sent", **options)


@contextmanager
def on_host(work):
    out, host = work / "out", work / "host"
    out.rename(work / "ours")
    if host.exists():
        host.rename(out)
    try:
        yield out
    finally:
        out.rename(host)
        (work / "ours").rename(out)


def install(work, sent="sent"):
    with on_host(work):
        command = [sys.executable, "-IS", work / sent / "install.py"]
        return subprocess.run(command, capture_output=True, text=True)


def write(work, name, text, key=None):
    """As the program would."""
    (work / "plain").write_text(text)
    copy = copy_of(work / "d" / name, work / "out")
    copy.unlink(missing_ok=True)
    key = key or work / "ours/app.data-key"
    pf_crypt.encrypt_files({name: str(work / "plain")}, {}, str(copy.parent), str(key))


def bring_back(work):
    shutil.rmtree(work / "out/app.encrypted")
    shutil.copytree(work / "host/app.encrypted", work / "out/app.encrypted")


@needs_gramine
def test_the_steps_for_sgx_end_in_a_folder_with_no_secret(work):
    out, profile = work / "out", shell(work, SERVE)
    options = {"force": True, "env": {"DB_PASSWORD": CANARY}}
    follow(configure("gramine", profile, None, out, on="gramine-direct", **options))
    decrypt(out / "app")
    result = configure("gramine", profile, None, out, on="gramine-sgx", **options)
    follow(result, slice(-1))
    public = {"app.manifest.sgx", "app.sig", "app.key-server.crt"}
    assert set(os.listdir(out / "app.host")) == {*public, "data", "install.py", "contents.json"}
    key = (out / "app.data-key").read_bytes()
    sent = b"".join(text or b"" for _, text in contents(out / "app.host").values())
    assert not any(each in sent for each in (key, key.hex().encode(), CANARY.encode(), b"PRIVATE"))

    steps = [["python3", "app.host/install.py"], ["cd", str(out)], ["gramine-sgx", "app"]]
    assert result.host_step.commands == steps
    assert "python3 app.host/install.py" in "".join(map(str, screen_of(result)))
    send(work)
    assert install(work).returncode == 0
    assert set(os.listdir(work / "host")) == {*public, "app.encrypted"}
    assert contents(work / "host/app.encrypted") == contents(out / "app.encrypted")


@pytest.mark.parametrize("change", ["written", "made", "removed"])
def test_an_update_never_replaces_what_the_host_wrote(work, update, change):
    assert install(work).returncode == 0
    shutil.copytree(work / "sent", work / "first")
    with on_host(work) as out:
        if change == "removed":
            copy_of(work / "d/log", out).unlink()
        else:
            write(work, "log" if change == "written" else "new", f"{CANARY[::-1]}\n")
    newer = contents(work / "host")
    (work / "d/page").write_text("second")
    update()
    refused = install(work)
    assert (refused.returncode, contents(work / "host")) == (1, newer)
    assert f"rsync -a --delete HOST:{work}/out/app.encrypted/ " in refused.stderr

    bring_back(work)
    update()
    assert install(work).returncode == install(work).returncode == 0
    updated = contents(work / "host/app.encrypted")
    assert updated == contents(work / "out/app.encrypted")
    differing = {name for name in updated if updated[name] != newer.get(f"app.encrypted/{name}")}
    assert differing == {"enclavelab-copy.json", f"files{work}/d/page"}
    assert install(work, "first").returncode == 1


def test_a_host_that_wrote_nothing_takes_any_later_copy_but_no_damaged_one(work, update):
    install(work)
    first = contents(work / "host")
    copy_of(work / "d/log", work / "out").unlink()
    for text in ("second", "the third"):
        (work / "d/page").write_text(text)
        update()
    (work / f"sent/data/files{work}/d/page").write_text("cut short")
    assert "damaged" in install(work).stderr
    assert contents(work / "host") == first
    send(work)
    assert install(work).returncode == 0
    assert contents(work / "host/app.encrypted") == contents(work / "out/app.encrypted")


def test_an_installation_that_stopped_halfway_is_finished_and_never_fetched(work, update):
    install(work)
    (work / "d/page").write_text("second")
    update()
    shutil.copytree(work / "sent", work / "stopped")
    (work / "host/app.sig").unlink()
    (work / "host/app.sig").mkdir()
    (work / f"host/app.encrypted/files{work}/d/log").unlink()
    with on_host(work) as out:  # As if the packed copy descended from that.
        index = json.loads((work / "stopped/contents.json").read_text())
        known = index | {"states": [installer.state(f"{out}/app.encrypted/files")]}
    (work / "stopped/contents.json").write_text(json.dumps(known))
    assert "Cannot install" in install(work, "stopped").stderr
    (work / f"host/app.encrypted/files{work}/d/page").unlink()

    (work / "host/app.sig").rmdir()
    refusal = install(work).stderr
    assert "stopped halfway" in refusal
    assert "rsync" not in refusal
    assert install(work, "stopped").returncode == 0
    assert contents(work / "host/app.encrypted") == contents(work / "out/app.encrypted")
    assert not list((work / "host").glob(".*"))


def test_the_hosts_data_may_be_on_another_disk(work, update):
    install(work)
    (work / "d/page").write_text("second")
    update()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk:
        moved = Path(shutil.move(work / "host/app.encrypted", disk))
        (work / "host/app.encrypted").symlink_to(moved)
        assert install(work).stderr == ""
        assert contents(moved) == contents(work / "out/app.encrypted")


def test_an_images_files_are_replaced_unless_the_program_writes_them(work, update):
    (root := work / "out/app.root").mkdir()
    (root / "volume").symlink_to(work / "d")
    as_signed(work / "out", 'sgx.allowed_files = ["file:app.root/log"]')
    for text in ("first", "second"):
        for name in ("log", "program"):
            (root / name).write_text(text)
        pack(work / "out/app")
        send(work)
        assert install(work).returncode == 0
    there = work / "host/app.root"
    assert [(there / name).read_text() for name in ("log", "program")] == ["first", "second"]
    assert (there / "volume").readlink() == work / "d"
    assert not (work / "sent/app.root/volume").exists()


@pytest.mark.parametrize("fault", ["plain file", "link", "signed key", "old signature"])
def test_what_the_host_must_not_have_is_refused(work, update, fault):
    out, cause = work / "out", "not an encrypted file"
    if fault == "plain file":
        shutil.copy(work / "d/page", copy_of(work / "d", out))
    elif fault == "link":
        copy_of(work / "d/link", out).symlink_to(out / "app.data-key")
    elif fault == "signed key":
        as_signed(out, f'fs.insecure__keys.data = "{(out / "app.data-key").read_bytes().hex()}"')
        cause = "holds a key in clear"
    else:
        os.utime(out / "app.manifest.sgx", (1, 1))
        cause = "has not been signed since"
    before = contents(out)
    with pytest.raises(BadInput, match=cause):
        pack(out / "app")
    assert contents(out) == before


def test_a_plan_that_the_template_no_longer_uses_is_no_obstacle(work):
    configure("gramine", shell(work, SERVE), None, work / "out")
    configure("gramine", shell(work, "true"), None, work / "out", force=True)
    as_signed(work / "out")
    pack(work / "out/app")
    assert not (work / "out/app.host/data").exists()


@pytest.mark.parametrize("step", ["configure", "pack"])
def test_the_key_does_not_stay_in_a_manifest_on_the_way_to_sgx(work, update, step):
    out = work / "out"
    key = (out / "app.data-key").read_bytes().hex()
    (out / "app.manifest").write_text(text := f'fs.insecure__keys.data = "{key}"')
    if step == "pack":
        pack(out / "app")
    else:
        as_signed(out, text)
        configure("gramine", shell(work, SERVE), None, out, on="gramine-sgx", force=True)
    assert not any(key.encode() in (text or b"") for _, text in contents(out).values())
    assert stat.S_IMODE((out / "app.manifest").stat().st_mode) == 0o600


@pytest.mark.parametrize("on", ["gramine-direct", None])
def test_data_under_the_throw_away_key_does_not_go_on_to_sgx(work, on):
    (work / "d/page").unlink()
    out, profile = work / "out", shell(work, "echo > d/log; rm d/log")
    configure("gramine", profile, None, out, on=on)
    encrypt(out / "app")
    (work / "key").write_bytes(b"only SGX has it.")
    write(work, "sealed", "x", work / "key")
    as_signed(out)
    pack(out / "app")
    (work / "key").write_bytes(pf_crypt.THROWAWAY_KEY)
    write(work, "log", "a trial's data", work / "key")
    before = contents(out)
    with pytest.raises(BadInput, match="key that anyone can read"):
        pack(out / "app")
    with pytest.raises(BadInput, match="key that anyone can read"):
        configure("gramine", profile, None, out, on="gramine-sgx", force=True)
    assert contents(out) == before
    (out / "app.encrypted").rename(work / "trial")
    configure("gramine", profile, None, out, on="gramine-sgx", force=True)
