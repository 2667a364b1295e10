"""Fixes for known programs, and what else keeps a manifest from being of use."""

import shutil
import sys
from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.core.units import GIB
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine import RUNTIME, known
from enclavelab.runtimes.judging import judge
from enclavelab.runtimes.known import all_known, fixed_command, recognised
from under_gramine import SETTINGS, rendered, shell


def recorded(folder, *command):
    return record(Job(target={"command": command, "cwd": str(folder)}), folder / "profile")


def manifest_of(profile, out, settings=SETTINGS):
    result = configure("gramine", profile, settings, out)
    return rendered(result.files[0].text), result


def reserving(folder, size, name="python3", *arguments):
    (folder / name).symlink_to(Path(sys.executable).resolve())
    script = f"import mmap; mmap.mmap(-1, {size}, mmap.MAP_PRIVATE | 0x4000, 0)"  # MAP_NORESERVE
    return recorded(folder, f"./{name}", "-ISc", script, *arguments)


def as_nginx(folder, settings):
    """cat, by that name, reads the settings and one page."""
    shutil.copy(shutil.which("cat"), folder / "nginx")
    (folder / "site/docs").mkdir(parents=True)
    for name in ("site/index.html", "site/docs/other.html"):
        (folder / name).write_text(name)
    (folder / "nginx.conf").write_text(settings)
    return recorded(folder, "./nginx", "nginx.conf", "site/index.html")


def test_every_file_loads_and_can_be_recognised():
    found = all_known(Path(known.__file__).parent)
    assert {"mariadb", "nginx", "postgresql"} <= {each.name for each in found}
    assert all(each.programs or each.files for each in found)


@pytest.mark.parametrize(
    ("command", "fixed", "obstacles"),
    [
        (["true", "a"], ["true", "a", "--pool-size=1"], 0),
        (["true", "--", "a"], ["true", "--pool-size=1", "--", "a"], 0),
        (["true", "--pool_size=9"], ["true", "--pool_size=9"], 0),
        (["env", "true"], ["env", "true"], 1),
    ],
)
def test_an_argument_goes_only_where_the_program_takes_it(tmp_path, command, fixed, obstacles):
    text = 'title = "t"\nprograms = "true"\n[[fix]]\nwhy = "w"\narguments = ["--pool-size=1"]'
    (tmp_path / "t.toml").write_text(text)
    (found,) = recognised(tmp_path, [recorded(tmp_path, *command)])
    assert fixed_command(command, [found]) == fixed
    assert len(found.obstacle) == obstacles


def test_nothing_is_known_of_a_shell(tmp_path):
    (tmp_path / "nginx").mkdir()
    assert RUNTIME.known([shell(tmp_path / "nginx", "echo nginx mariadbd")]) == []


@pytest.mark.parametrize("root", ["root site;", 'server{root "HERE/site/" ;}', "alias site;"])
def test_the_whole_document_root_is_trusted(tmp_path, root):
    (tmp_path / "old").mkdir()
    profile = as_nginx(tmp_path, "  # root old;\n" + root.replace("HERE", str(tmp_path)))
    manifest, result = manifest_of(profile, tmp_path / "out")
    ours = [each for each in manifest["sgx"]["trusted_files"] if each.endswith("/")]
    assert [each for each in ours if str(tmp_path) in each] == [f"file:{tmp_path}/site/"]
    assert f"{tmp_path}/site/" in result.host_readable


def test_a_private_key_in_the_document_root_is_encrypted(tmp_path):
    profile, key = as_nginx(tmp_path, "root site;"), tmp_path / "site/docs/key.pem"
    key.write_text(f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n-----END PRIVATE KEY-----\n")
    result = configure("gramine", profile, SETTINGS, tmp_path / "out", on="gramine-sgx")
    assert result.encrypted == [str(key)]
    assert f"{tmp_path}/site/docs/other.html" in result.host_readable


def test_a_root_that_others_use_is_left_out_with_a_note(tmp_path):
    manifest, result = manifest_of(as_nginx(tmp_path, "root /etc;"), tmp_path / "out")
    assert "file:/etc/" not in manifest["sgx"]["trusted_files"]
    assert any("--mount /etc=trusted" in note for note in result.notes)


def test_an_absurd_size_is_a_failure_unless_it_is_asked_for(tmp_path):
    profile = reserving(tmp_path, 8192 * GIB)
    with pytest.raises(BadInput, match="reserves 8 TiB"):
        manifest_of(profile, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    verdict, findings = judge([profile], SETTINGS, RUNTIME)
    assert (verdict, findings[0].id) == ("needs-changes", "large-reservation")
    asked = resolve_settings(cores=2, overrides={"enclave_bytes": "16384G"})
    assert manifest_of(profile, tmp_path / "out", asked)[0]["sgx"]["enclave_size"] == "16384G"


def test_a_large_reservation_is_absurd_only_if_its_pages_are_added(tmp_path):
    profile = reserving(tmp_path, 200 * GIB)
    for edmm in (False, True):
        settings = resolve_settings(platform="ice-lake", cores=2, overrides={"edmm": edmm})
        assert (RUNTIME.too_large([profile], settings) is None) == edmm


@pytest.mark.parametrize(
    ("arguments", "size"), [([], "256M"), (["--innodb_buffer_pool_size=3g"], "4G")]
)
def test_an_enclave_holds_the_pool_and_not_the_freed_reservation(tmp_path, arguments, size):
    profile = reserving(tmp_path, 8192 * GIB, "mariadbd", *arguments)
    settings = resolve_settings(cores=2, overrides={"edmm": False})
    manifest, _ = manifest_of(profile, tmp_path / "out", settings)
    assert manifest["loader"]["argv"][-1] == "--innodb-buffer-pool-size-max=0"
    assert manifest["sgx"]["enclave_size"] == size
