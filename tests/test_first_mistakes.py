"""What people try first with record and predict, and what they are told."""

import json
import sys

import pytest

from support import enclavelab, need


def predicted(*arguments):
    result = enclavelab("predict", "--json", "-", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def copying(tmp_path_factory):
    """A profile of a program that writes one file, and that file's folder."""
    folder = tmp_path_factory.mktemp("copying")
    profile = folder / "cp.profile"
    assert enclavelab("record", "-o", profile, "--", "cp", __file__, folder / "out").returncode == 0
    return profile, folder


def test_a_file_that_is_not_a_profile_is_never_overwritten(tmp_path):
    script = tmp_path / "job.py"
    script.write_text("print(1)\n")
    result = enclavelab("record", "-o", script, "--", sys.executable, script)
    assert (result.returncode, script.read_text()) == (2, "print(1)\n")
    assert "is not a profile" in result.stderr


def test_a_profile_given_as_the_job_points_to_the_flag(copying):
    result = enclavelab("predict", copying[0])
    assert result.returncode == 2
    assert "Write --profile" in result.stderr


def test_a_job_that_cannot_run_twice_is_told_about_ssbd(tmp_path, monkeypatch):
    monkeypatch.setenv("ENCLAVELAB_IN_PLACE", "1")
    result = enclavelab("predict", "--ssbd", "--", "mkdir", tmp_path / "once")
    if "store bypass" in result.stderr:
        pytest.skip("this kernel cannot disable store bypass")
    assert result.returncode == 1
    assert "--ssbd runs it twice" in result.stderr


def test_mounts_that_do_nothing_or_cannot_work_are_named(copying):
    profile, folder = copying
    mounts = ["--mount", "/nowhere=allowed", "--mount", f"{folder}=trusted"]
    warnings = " ".join(predicted("--profile", profile, *mounts)["warnings"])
    assert "nothing under /nowhere" in warnings
    assert f"writing {folder}/out would fail" in warnings


def test_batch_seconds_agree_with_the_slowdown_and_a_short_run_is_named(copying):
    # Exits so dear that they outweigh the run, however slowly it was recorded.
    dear = ["--profile", copying[0], "--set", "ocall_ns=5ms"]
    result = predicted(*dear)
    ratio = result["enclave"]["seconds"] / result["native"]["seconds"]
    assert ratio == pytest.approx(result["slowdown"]["estimate"])
    [short] = [warning for warning in result["warnings"] if "ran for only" in warning]
    assert short in predicted(*dear, "--cpu-speed", "4")["warnings"]


def test_linking_libraries_is_start_up_and_not_slowdown():
    result = predicted("--", "true")
    assert not [file for file in result["files"] if "libc" in file["name"]]


def test_a_short_lived_child_does_not_take_the_epc_for_the_whole_run(tmp_path):
    script = (
        "import os, random\n"
        "data = bytearray(b'x') * (70 << 20)\n"
        "os.waitpid(os.fork() or len(bytearray(b'x') * (9 << 20)) and os._exit(0), 0)\n"
        "sum(data[random.randrange(len(data))] for _ in range(300_000))\n"
    )
    python = need(sys.executable, "python3")
    result = predicted("--platform", "skylake", "--", python, "-S", "-c", script)
    assert result["sizing"]["total_working_set_bytes"] > 92 << 20
    assert result["counts"]["epc_faults"] < 3000
