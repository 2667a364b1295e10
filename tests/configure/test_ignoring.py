"""What git makes of a configuration's folder."""

import os
import subprocess
from pathlib import Path

import pytest

from enclavelab.configure import configure, decrypt, encrypt
from enclavelab.core.errors import BadInput
from runtimes import use_standins
from support import need
from under_gramine import HAS_GRAMINE, shell

LATER = {
    "gramine": ["app.data-key", "app.manifest", "app.key-server.key", "app.root/a", "app.host/a"],
    "occlum": ["app.sign-key.pem", "app.image-key", "app-instance/a", "app-key-server/a"],
    "scone": ["app.sign-key.pem"],
    "sgx-sdk": ["app.sign-key.pem"],
    "sgx-lkl": ["DISK.img", "DISK.img.key"],
}


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    work = tmp_path_factory.mktemp("ignoring") / "work"
    work.mkdir()
    (work / "log").write_text("private\n")
    return shell(work, "echo more >> log")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    if not HAS_GRAMINE:
        use_standins(tmp_path / "tools", monkeypatch)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    subprocess.run([need("git", "git"), "init", "-q", tmp_path / "repository"], check=True)
    monkeypatch.chdir(tmp_path / "repository")


def added():
    subprocess.run(["git", "add", "-A"], check=True)
    return set(subprocess.check_output(["git", "ls-files"], text=True).split())


def make(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")


def public(*results):
    names = ((r.directory, n) for r in results for n in (".gitignore", *(f.name for f in r.files)))
    return {os.path.normpath(os.path.join(*each)) for each in names}


@pytest.mark.parametrize("folder", ["out", "."])
@pytest.mark.parametrize("runtime", LATER)
def test_git_takes_the_written_files_and_no_key(profile, runtime, folder):
    result = configure(runtime, profile, directory=folder)
    make(*(f"{folder}/{name}" for name in LATER[runtime]), f"{folder}/app.js")
    assert added() == public(result) | ({"app.js"} if folder == "." else set())


@pytest.mark.parametrize("folder", ["out", "."])
def test_git_takes_nothing_that_the_steps_make(profile, folder):
    options = {"directory": folder, "env": {"DB_PASSWORD": "correct-horse"}}
    results = [configure("gramine", profile, name=name, **options) for name in ("app", "second")]
    encrypt(f"{folder}/app")
    decrypt(f"{folder}/app")
    decrypt(f"{folder}/app", "restored")
    assert added() == public(*results)


def test_the_users_own_rules_and_files_stay_as_they_are(profile):
    make("out/notes.txt", "out/a.log")
    (path := Path("out/.gitignore")).write_bytes(theirs := b"# \xff\r\n*.json\n!*-key\n*.log")
    result = configure("gramine", profile, directory="out")
    extended = path.read_bytes()
    assert extended.startswith(theirs + b"\n")
    configure("gramine", profile, directory="out", force=True)
    assert path.read_bytes() == extended
    encrypt("out/app")
    assert added() == public(result) - {"out/app.data.json"} | {"out/notes.txt"}


def test_a_linked_gitignore_is_not_written_through(profile):
    make("shared")
    Path(".gitignore").symlink_to("shared")
    with pytest.raises(BadInput, match="keys out of git"):
        configure("gramine", profile)
    assert sorted(os.listdir()) == [".git", ".gitignore", "shared"]
    assert Path("shared").read_text() == "text"


def test_our_gitignore_is_none_of_the_programs_data(tmp_path):
    (work := tmp_path / "work").mkdir()
    made = shell(work, "echo a > made")
    (work / "made").unlink()
    first, second = (configure("gramine", made, directory=work, force=True) for _ in range(2))
    assert '"has_key": false' in first.files[1].text
    assert second.files == first.files


@pytest.mark.parametrize(
    ("folder", "line"), [("deploy/out", "/deploy/"), (".", "app.sign-key.pem")]
)
def test_a_build_that_could_copy_the_keys_is_named(profile, folder, line):
    def warns():
        notes = configure("sgx-sdk", profile, directory=folder, force=True).notes
        return any(".dockerignore" in note for note in notes)

    assert not warns()
    make("Dockerfile")
    assert warns()
    Path(".dockerignore").write_text(f"node_modules\n{line}\n")
    assert not warns()
