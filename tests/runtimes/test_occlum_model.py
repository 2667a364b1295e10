"""Occlum's own model, through each command that prices it."""

import json
import re

import pytest

from enclavelab.cli.app import run
from enclavelab.configure import configure
from enclavelab.core.errors import BadInput
from enclavelab.core.units import MIB
from enclavelab.jobs import Job, Launch, Target
from enclavelab.platforms import resolve_settings
from enclavelab.profiles.recording import record
from enclavelab.profiles.sizing import enclave_for, priced_bytes
from enclavelab.runtimes.occlum import NO_FSYNC, RUNTIME, UNVALIDATED

SPAWNS = """\
import os, subprocess
children = [subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in "abc"]
for child in children:
    os.write(child.stdin.fileno(), b"x"), child.stdout.read(1)
for child in children:
    child.communicate()
with open("scratch/file", "wb") as file:
    file.write(bytes(1 << 20)), file.flush(), os.fsync(file.fileno())
os.remove("scratch/file")
"""
GRAMINES = re.compile(r"Gramine|gramine|\b(sgx|sys|libos|loader|fs)\.[a-z_]+|exitless")


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("occlum")
    (folder / "scratch").mkdir()
    job = Job(target=Target(command=["/usr/bin/python3", "-ISc", SPAWNS], cwd=str(folder)))
    return record(job, folder / "spawns.profile", launch=Launch(output="capture"))


def result_of(folder, *words):
    assert not run(
        [words[0], "--runtime", "occlum", "--json", str(folder / "out.json"), *words[1:]]
    )
    return json.loads((folder / "out.json").read_text())


def written(profile, folder, **options):
    result = configure("occlum", profile, resolve_settings(runtime="occlum", **options), folder)
    assert not RUNTIME.file_errors(RUNTIME.read(folder / "Occlum.json"))
    return result, json.loads((folder / "Occlum.json").read_text())


def test_a_prediction_has_one_enclave_and_says_that_it_is_not_validated(profile, tmp_path):
    result = result_of(tmp_path, "predict", "--profile", str(profile.path))
    assert {UNVALIDATED, NO_FSYNC} <= set(result["warnings"])
    assert "fork" not in {finding["id"] for finding in result["findings"]}
    assert not GRAMINES.search(json.dumps(result["findings"]))
    settings = resolve_settings(runtime="occlum")
    mapped = sum(process.peak_mapped_bytes for process in profile.processes)
    assert priced_bytes(profile, settings) == mapped + 3 * 36 * MIB
    assert result["sizing"]["enclave_bytes"] == enclave_for(mapped + 3 * 36 * MIB, settings).bytes


def test_advice_counts_one_enclave(profile, tmp_path, capsys):
    result = result_of(tmp_path, "advise", "--profile", str(profile.path))
    assert result["best"]["enclaves"] == 1
    assert not GRAMINES.search(json.dumps(result["best"]["manifest"]))
    assert UNVALIDATED in " ".join(capsys.readouterr().out.split())


def test_the_emulator_says_so_too(tmp_path):
    result = result_of(tmp_path, "run", "--on", "emulator", "--runs", "1", "--", "true")
    assert UNVALIDATED in json.dumps(result)


def test_with_edmm_little_is_added_at_the_start(profile, tmp_path):
    result, file = written(profile, tmp_path, overrides=["edmm=true"])
    limits = file["resource_limits"]
    assert limits["user_space_size"] == "16MB"
    assert int(limits["user_space_max_size"].removesuffix("MB")) > 4 * 36
    assert UNVALIDATED in result.notes
    advised = RUNTIME.keys(resolve_settings(runtime="occlum", overrides=["edmm=true"]), [profile])
    assert advised["resource_limits.user_space_size"] == "16MB"
    assert RUNTIME.settings_of(advised)["enclave_bytes"] == limits["user_space_max_size"]


@pytest.mark.parametrize(("kind", "named"), [("tmpfs", "ramfs"), ("allowed", "hostfs")])
def test_a_mount_that_is_priced_is_written(profile, tmp_path, kind, named):
    scratch = f"{profile.run.cwd}/scratch"
    result, file = written(profile, tmp_path, mounts=[f"{scratch}={kind}"])
    assert [(each["target"], each["type"]) for each in file["mount"][1:]] == [(scratch, named)]
    assert (scratch in result.host_readable) == (kind == "allowed")


@pytest.mark.parametrize(
    ("mount", "cause"),
    [("/usr/bin/python3=allowed", "only a folder"), ("/usr=tmpfs", "would hide")],
)
def test_a_mount_that_occlum_cannot_make_is_refused(profile, tmp_path, mount, cause):
    with pytest.raises(BadInput, match=cause):
        written(profile, tmp_path, mounts=[mount])
