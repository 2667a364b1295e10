"""Running configure and encrypt again. The converter is the real one wherever that is."""

import errno
import os
import shutil
import signal
import stat
import subprocess

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.decrypting import decrypt
from enclavelab.runtimes.gramine.data.encrypting import encrypt
from enclavelab.runtimes.gramine.data.plan import Store
from runtimes import use_standins
from support import enclavelab
from under_gramine import HAS_GRAMINE, contents, copy_of, follow, needs_gramine, rendered, shell

SERVE = "read a < d/page.html; echo $a >> d/app.log; : >> d/db; echo $a d/*.html"


@pytest.fixture
def work(tmp_path, monkeypatch):
    if not HAS_GRAMINE:
        use_standins(tmp_path / "tools", monkeypatch)
    (tmp_path / "work/d").mkdir(parents=True)
    (tmp_path / "work/d/page.html").write_text("old\n")
    return tmp_path / "work"


@pytest.fixture
def update(work):
    """It has been done once already."""
    profile = shell(work, SERVE)

    def update(**options):
        configure("gramine", profile, None, work / "out", force=True, **options)
        return encrypt(work / "out/app")

    update(env={"DB_PASSWORD": "first"})
    return update


def as_the_program(work, name):
    """A write leaves a later time on the copy."""
    copy_of(work / "d" / name, work / "out").touch()


def plain(work):
    shutil.rmtree(work / "back", ignore_errors=True)
    decrypt(work / "out/app", work / "back")
    found = contents(work / "back" / work.relative_to("/") / "d")
    return {name: text for name, (_, text) in found.items()}


def test_an_update_brings_new_and_changed_files(work, update):
    as_the_program(work, "app.log")
    copy_of(work / "d/db", work / "out").unlink()
    (work / "d/page.html").write_text("new\n")
    (work / "d/more").mkdir()
    (work / "d/more/new.html").write_text("added")
    assert "Encrypted 2 files" in update()[0]
    pages = {"page.html": b"new\n", "more": None, "more/new.html": b"added"}
    assert plain(work) == {"app.log": b"old\n", **pages}
    (work / "d/page.html").unlink()
    made, note = update()
    assert "Encrypted 0 files" in made
    assert f"still sees {work}/d/page.html" in note


@needs_gramine
def test_the_program_sees_the_update_and_keeps_its_log(work):
    profile, options = shell(work, SERVE), {"on": "gramine-direct", "force": True}
    assert follow(configure("gramine", profile, None, work / "out", **options)).startswith("old")
    for name in ("page.html", "new.html"):
        (work / "d" / name).write_text("new\n")
    printed = follow(configure("gramine", profile, None, work / "out", **options))
    assert printed == "new d/new.html d/page.html\n"
    assert plain(work)["app.log"] == b"old\nold\nnew\n"
    (work / "d/db").write_text("changed outside")
    with pytest.raises(BadInput, match=r"app\.log has changed in the copy"):
        encrypt(work / "out/app")


@pytest.mark.parametrize(
    ("original", "copy", "cause"),
    [
        ("page.html", "page.html", "Both the original and the copy"),
        ("made", "made", "Both the original and the copy"),
        ("db", "app.log", "two states"),
        ("db", "db-wal", "two states"),
        ("db-wal", "db", "two states"),
    ],
)
def test_changes_on_both_sides_change_nothing(work, update, original, copy, cause):
    as_the_program(work, copy)
    for name in (original, "new.html"):
        (work / "d" / name).write_text("changed")
    before = contents(work / "out/app.encrypted")
    with pytest.raises(BadInput, match=cause):
        update()
    assert contents(work / "out/app.encrypted") == before
    (work / "d" / original).unlink()
    assert "Encrypted 1 file" in update()[0]


def test_a_database_is_refreshed_only_as_a_whole(work, update):
    for name in ("db", "db-wal"):
        (work / "d" / name).write_text("second")
    update()
    assert plain(work)["db"] == plain(work)["db-wal"] == b"second"
    (work / "d/db").write_text("the third")
    (work / "d/db-wal").unlink()
    with pytest.raises(BadInput, match="db-wal is only in the copy"):
        update()


@pytest.mark.parametrize("exists", [False, True])
def test_the_manifest_that_may_hold_the_key_is_private(work, exists):
    configure("gramine", shell(work, SERVE), None, work / "out")
    manifest = work / "out/app.manifest"
    if exists:
        manifest.touch()
        manifest.chmod(0o644)
    encrypt(work / "out/app")
    render = ["gramine-manifest", "-Ddirect=1", f"{manifest}.template", manifest]
    subprocess.run(render, check=True, umask=0)
    assert (work / "out/app.data-key").read_bytes().hex() in manifest.read_text()
    assert stat.S_IMODE(manifest.stat().st_mode) == 0o600


def test_each_program_has_its_own_product_id_and_keeps_it(work):
    one, other, out = shell(work, SERVE), shell(work, "echo >> d/log"), work / "out"

    def product(profile, folder=out):
        result = configure("gramine", profile, None, folder, on="gramine-sgx", force=True)
        return rendered(result.files[0].text)["sgx"]["isvprodid"]

    others = {product(other), product(one, work / "second"), product(other, work / "third")}
    shutil.rmtree(out)
    first = product(one)
    assert len({first, *others}) > 2  # Two of 65,535 numbers may meet by chance.
    shutil.rmtree(out)
    assert product(one) == product(other) == first
    encrypt(out / "app")
    shutil.move(out / "app.data.json", work / "second/app.data.json")
    assert product(other) == product(other, work / "second") == first


@pytest.mark.parametrize("failure", ["no tool", "killed", "full disk"])
def test_a_failed_update_leaves_the_earlier_copy(work, update, tmp_path, monkeypatch, failure):
    def copy():
        found = contents(work / "out/app.encrypted")
        return {name: each for name, each in found.items() if not name.endswith(".json")}

    before, files, token = copy(), plain(work), work / "keys/token"
    token.parent.mkdir()
    for path in (token, work / "d/page.html"):
        path.write_text("new")
    options = {"secrets": [token], "env": {"DB_PASSWORD": "second"}}
    (tool := tmp_path / "failing/gramine-sgx-pf-crypt").parent.mkdir()
    if failure != "no tool":
        tool.write_text(f'#!/bin/sh\n{shutil.which(tool.name)} "$@"; exit 1')
        tool.chmod(0o755)
    save = Store.save

    def fill(store, record):
        if not record.begun:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(store, record)

    with monkeypatch.context() as patch:
        if failure == "full disk":
            patch.setattr(Store, "save", fill)
        else:
            patch.setenv("PATH", str(tool.parent))
        with pytest.raises(BadInput, match=r"not on PATH|failed|disk is full"):
            update(**options)
    assert copy() == before
    if failure == "killed":
        tool.write_text(tool.read_text().replace("exit 1", "kill -9 $PPID"))
        env = {**os.environ, "PATH": f"{tool.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
        assert enclavelab("encrypt", work / "out/app", env=env).returncode == -signal.SIGKILL
    assert (plain(work), copy()) == (files, before)
    assert "Encrypted 2 files" in update(**options)[0]
    assert copy()["start"] != before["start"]
