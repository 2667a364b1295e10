"""Fixes for the JVM and gunicorn. Python stands in for each, by its name."""

import sys
from pathlib import Path

import pytest

from enclavelab.core.units import GIB
from enclavelab.jobs import Job
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine import RUNTIME
from under_gramine import SETTINGS, rendered


def recorded(folder, name, *arguments, reserved=4096):
    (folder / name).symlink_to(Path(sys.executable).resolve())
    script = f"import mmap; mmap.mmap(-1, {reserved}, mmap.MAP_PRIVATE | 0x4000, 0)"  # NORESERVE
    target = {"command": [f"./{name}", "-ISc", script, *arguments], "cwd": str(folder)}
    return record(Job(target=target), folder / "profile")


@pytest.mark.parametrize(
    ("option", "added", "size"),
    [
        ("-Dname=a@b", ["-Xmx1G"], "2G"),
        ("-Xmx12g", [], "16G"),
        ("-Xms12g", [], "16G"),
        ("-XX:MaxRAMPercentage=50", [], "16G"),
        ("@options", [], "16G"),
    ],
)
def test_the_enclave_holds_the_heap_that_the_jvm_will_have(
    tmp_path, monkeypatch, option, added, size
):
    for name in ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"):
        monkeypatch.delenv(name, raising=False)
    profile = recorded(tmp_path, "java", option, reserved=12 * GIB)
    manifest = rendered(configure("gramine", profile, SETTINGS, tmp_path / "out").files[0].text)
    assert manifest["loader"]["argv"] == ["./java", *added, *profile.run.command[1:]]
    assert manifest["sgx"]["enclave_size"] == size
    assert manifest["loader"]["env"]["MALLOC_ARENA_MAX"] == "1"


def test_a_variable_may_hold_the_size_of_the_heap(tmp_path, monkeypatch):
    monkeypatch.setenv("JDK_JAVA_OPTIONS", "-Xmx12g")
    (known,) = RUNTIME.known([recorded(tmp_path, "java")])
    assert not any(fix.arguments or fix.frees for fix in known.fix)


@pytest.mark.parametrize(
    ("options", "added", "obstacles"),
    [
        ("--graceful-timeout 9", ["--timeout=0"], 0),
        ("--timeout 0", [], 0),
        ("--timeout=120", [], 1),
        ("-t 60", [], 1),
    ],
)
def test_gunicorn_must_have_no_timeout(tmp_path, options, added, obstacles):
    (known,) = RUNTIME.known([recorded(tmp_path, "gunicorn", *options.split())])
    assert [word for fix in known.fix for word in fix.arguments] == added
    assert len(known.obstacle) == obstacles
