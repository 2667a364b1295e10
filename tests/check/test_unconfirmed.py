"""A manifest that gramine-direct cannot run yet, or at all, gets the trial's verdict and a note."""

import os
import shutil

import pytest

from enclavelab.check import check
from enclavelab.jobs import Job
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.encrypting import encrypt
from runtimes import use_standins
from under_gramine import HAS_GRAMINE, needs_gramine


@pytest.fixture
def configured(tmp_path, monkeypatch):
    """Gives a function that checks the job. Data that is already there needs the user's key."""
    if not HAS_GRAMINE:
        (tmp_path / "tools").mkdir()
        use_standins(tmp_path / "tools", monkeypatch, device=False)

    def make(on, has_data):
        (tmp_path / "data").mkdir()
        if has_data:
            (tmp_path / "data/log").write_text("old\n")
        command = ["sh", "-c", "echo new >> data/log"]
        job = Job(target={"command": command, "cwd": str(tmp_path), "stdin": os.devnull})
        configure("gramine", job, directory=tmp_path / "out", on=on)
        return lambda: check(job, manifest=tmp_path / "out/app.manifest.template")

    return make


def assert_unconfirmed(result, why):
    assert (result.verdict, result.basis, result.confirmed_by) == ("runs", "emulated", None)
    (note,) = (note for note in result.notes if "not run with gramine-direct" in note)
    assert why in note


@pytest.mark.parametrize(
    ("on", "has_data", "why"),
    [
        (None, True, "only an enclave"),
        (None, False, "only an enclave"),
        ("gramine-sgx", True, "only an enclave"),
        ("gramine-direct", True, "app.data-key"),
        ("gramine-direct", False, "app.encrypted"),
    ],
)
def test_a_template_that_has_just_been_written(configured, on, has_data, why):
    assert_unconfirmed(configured(on, has_data)(), why)


@needs_gramine
def test_it_is_confirmed_only_while_the_key_and_the_copy_are_there(configured, tmp_path):
    checked = configured("gramine-direct", True)
    encrypt(tmp_path / "out/app")
    result = checked()
    assert (result.verdict, result.confirmed_by) == ("runs", "gramine-direct")
    (copy,) = (tmp_path / "out/app.encrypted").rglob("log")
    shutil.copy(tmp_path / "data/log", copy)
    assert_unconfirmed(checked(), "data/log has not been encrypted")
    (tmp_path / "out/app.data-key").unlink()
    assert_unconfirmed(checked(), "app.data-key")
