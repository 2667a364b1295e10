"""The manifest template, rendered without Gramine."""

import tomllib
from pathlib import Path
from types import SimpleNamespace

import jinja2
import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.writing.manifest import manifest_template
from support import enclavelab
from under_gramine import follow, needs_gramine, shell

HOSTILE = "{{ x.y }} {% x %} {# \"'\\ \n\u2028é"


@pytest.fixture
def profile(tmp_path):
    (tmp_path / HOSTILE).write_text("input")
    target = {"command": ["cp", HOSTILE, "copy"], "cwd": str(tmp_path), "env": {"KEY": "hunter2"}}
    return record(Job(target=target), tmp_path / "p")


def rendered(profile, libc, **variables):
    return as_toml(Request([profile], resolve_settings()), libc, **variables)


def as_toml(request, libc=Path("/nonexistent"), **variables):
    text = manifest_template(request)
    assert "hunter2" not in text
    template = jinja2.Template(text, undefined=jinja2.StrictUndefined)
    gramine = SimpleNamespace(runtimedir=lambda: libc)
    return tomllib.loads(template.render(gramine=gramine, **variables))


def test_text_stays_text_and_each_file_has_its_kind(profile, tmp_path):
    manifest = rendered(profile, tmp_path / "none")
    assert manifest["loader"]["argv"] == ["cp", HOSTILE, "copy"]
    assert f"file:{tmp_path / HOSTILE}" in manifest["sgx"]["trusted_files"]
    mounts = {mount["path"]: mount for mount in manifest["fs"]["mounts"]}
    assert mounts[str(tmp_path)]["key_name"] == "_sgx_mrsigner"
    assert "type" not in mounts[str(tmp_path / HOSTILE)]
    assert "insecure" not in str(manifest)
    assert "insecure__keys" in rendered(profile, tmp_path, direct="1")["fs"]


def test_a_packaged_c_library_comes_first(profile, tmp_path):
    manifest = rendered(profile, tmp_path)
    first = manifest["loader"]["env"]["LD_LIBRARY_PATH"].split(":")[0]
    assert {"path": first, "uri": f"file:{tmp_path}"} in manifest["fs"]["mounts"]
    assert f"file:{tmp_path}/" in manifest["sgx"]["trusted_files"]


def test_nothing_is_overwritten_without_force(profile, tmp_path):
    path = tmp_path / "app.manifest.template"
    path.write_text("mine")
    with pytest.raises(BadInput, match="--force"):
        configure("gramine", profile, None, tmp_path)
    assert path.read_text() == "mine"
    result = configure("gramine", profile, None, tmp_path, force=True)
    assert path.read_text() == result.files[0].text


SHARED = "{ /bin/echo a; /bin/echo b; echo c; } > o2"


def test_profiles_are_merged_and_the_first_gives_the_command(profile, tmp_path):
    (tmp_path / "other.conf").write_text("text\n")
    manifest = as_toml(
        Request([profile, shell(tmp_path, "read x < other.conf")], resolve_settings())
    )
    assert manifest["loader"]["argv"][0] == "cp"
    both = {f"file:{tmp_path / name}" for name in (HOSTILE, "other.conf")}
    assert both <= set(manifest["sgx"]["trusted_files"])


@pytest.mark.parametrize("kind", ["allowed", "tmpfs", "encrypted"])
def test_a_mount_gives_its_kind(profile, tmp_path, kind):
    manifest = as_toml(Request([profile], resolve_settings(mounts={str(tmp_path): kind})))
    types = {mount["path"]: mount.get("type") for mount in manifest["fs"]["mounts"]}
    allowed = manifest["sgx"].get("allowed_files")
    expected = (None, [f"file:{tmp_path}/"]) if kind == "allowed" else (kind, None)
    assert (types.get(str(tmp_path)), allowed) == expected
    assert f"file:{tmp_path / HOSTILE}" not in manifest["sgx"]["trusted_files"]


@pytest.mark.parametrize(
    ("option", "key"),
    [
        ("argv", "loader.insecure__use_cmdline_argv"),
        ("env", "loader.insecure__use_host_env"),
        ("files", "sgx.allowed_files"),
        ("eventfd", "sys.insecure__allow_eventfd"),
        ("debug", "sgx.debug"),
    ],
)
def test_an_insecure_option_adds_one_marked_key(profile, tmp_path, option, key):
    result = configure("gramine", profile, None, tmp_path, insecure=[option], on="gramine-sgx")
    assert [value.key for value in result.values if value.insecure] == [key]
    assert result.files[0].text.count("# INSECURE") == 1


def test_edmm_and_exitless_calls(profile):
    def sgx(**options):
        return as_toml(Request([profile], resolve_settings(**options)))["sgx"]

    plain, edmm = sgx(), sgx(overrides={"edmm": "true"})
    assert (plain["edmm_enable"], plain["enclave_size"]) == (False, "256M")
    assert (edmm["edmm_enable"], edmm["use_exinfo"], edmm["enclave_size"]) == (True, True, "1G")
    assert "insecure__rpc_thread_num" not in plain
    assert sgx(calling="exitless")["insecure__rpc_thread_num"] == 4
    assert sgx(calling="exitless", overrides={"responders": 9})["insecure__rpc_thread_num"] == 9


@pytest.mark.parametrize(
    ("installed", "launcher"),
    [("", "sgx"), ("direct", "direct"), ("direct sgx", "sgx")],
)
def test_the_next_commands_suit_what_is_installed(
    profile, tmp_path, monkeypatch, installed, launcher
):
    for name in installed.split():
        (tmp_path / f"gramine-{name}").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    commands = configure("gramine", profile, None, tmp_path).next_commands
    assert commands[-1] == [f"gramine-{launcher}", "app"]
    assert commands[0] == ["enclavelab", "encrypt", "app"]
    assert ("-Ddirect=1" in commands[1]) == (launcher == "direct")
    assert ("gramine-sgx-gen-private-key" in str(commands)) == (launcher == "sgx")


def test_files_that_processes_may_share_are_named(profile, tmp_path):
    def warned(profile, **mounts):
        result = configure("gramine", profile, resolve_settings(**mounts), tmp_path, force=True)
        return [note for note in result.notes if "would be lost" in note]

    shared = shell(tmp_path, SHARED)
    assert f"share {tmp_path}/o2" in warned(shared)[0]
    assert warned(shared, mounts={f"{tmp_path}/o2": "allowed"}) == warned(shared)
    assert not warned(profile)


@needs_gramine
def test_a_run_that_would_lose_writes_fails(tmp_path):
    script = f"cd {tmp_path}; {SHARED}"
    done = enclavelab("run", "--on", "gramine-direct", "--runs", "1", "--", "sh", "-c", script)
    assert done.returncode
    assert "Data would be lost" in done.stderr


@needs_gramine
def test_one_writer_loses_nothing(tmp_path):
    piped = shell(tmp_path, SHARED.replace(">", "| cat >") + "; cat o2")
    result = configure("gramine", piped, None, tmp_path / "out", on="gramine-direct")
    assert follow(result) == "a\nb\nc\n"


@pytest.mark.parametrize("recovery", [True, False])
def test_recovery_is_written_and_priced_as_set(tmp_path, recovery):
    profile = shell(tmp_path, "seq 9999 > numbers")
    settings = resolve_settings(overrides={"recovery": recovery})
    configure("gramine", profile, settings, tmp_path / "out")
    priced = predict(profile, manifest=tmp_path / "out/app.manifest.template")
    assert priced.settings.values["recovery"] == recovery


@pytest.mark.parametrize("name", ["copy", "unused"])
def test_a_tmpfs_at_a_files_path_is_refused(profile, tmp_path, name):
    (tmp_path / "copy").unlink()
    (tmp_path / "unused").touch()
    settings = resolve_settings(mounts={str(tmp_path / name): "tmpfs"})
    with pytest.raises(BadInput, match="always a folder"):
        manifest_template(Request([profile], settings))
    with pytest.raises(BadInput, match="always a folder"):
        predict(profile, settings)
