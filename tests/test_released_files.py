"""Every release opens the files in released/ whole. They are never made again or edited.

A new format gets a folder of its own there.
"""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing

import pytest

from enclavelab.jobs import read_job
from enclavelab.platforms import load_platform, resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles import open_profile
from enclavelab.report.page import page
from enclavelab.results import read_result
from enclavelab.results.storage import KINDS
from enclavelab.tuning.tuning import tune
from profile_parts import Parts
from screens import screen_of
from support import RELEASED


def lost(stored, read, path=""):
    """The places where `read` lacks or changes what was stored. It may hold more."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return [
            place
            for key, value in stored.items()
            for place in lost(value, read.get(key, ...), f"{path}.{key}")
        ]
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return lost(dict(enumerate(stored)), dict(enumerate(read)), path)
    return [] if stored == read else [path]


@pytest.mark.parametrize("name", sorted({*KINDS, "bench"} - {"check"}))
def test_a_result_keeps_every_field(name):
    path = RELEASED / f"{name}.json"
    assert lost(json.loads(path.read_text()), read_result(path).model_dump(mode="json")) == []


def test_the_profile_keeps_every_field():
    path = RELEASED / "redis.profile"
    assert lost(Parts.of(path).summary, open_profile(path).model_dump(mode="json")) == []


def test_the_profile_gives_the_counts_that_it_first_gave():
    first = read_result(RELEASED / "prediction.json")
    now = predict(RELEASED / "redis.profile", resolve_settings(platform="ice-lake"))
    assert (now.operations, now.counts.syscalls) == (3000, first.counts.syscalls)
    assert now.server.requests == first.server.requests
    assert now.slowdown.estimate > 1


def test_the_study_resumes(tmp_path):
    for name in ("study.db", "count.toml", "count.sh"):
        shutil.copy(RELEASED / name, tmp_path)
    (tmp_path / "count.sh").chmod(0o755)

    def values():
        with closing(sqlite3.connect(tmp_path / "study.db")) as database:
            return database.execute("SELECT value FROM trial_values ORDER BY trial_id").fetchall()

    before, job = values(), read_job(tmp_path / "count.toml")
    study = tune(job, on="native", budget=5, rounds=3, study=tmp_path / "study.db")
    assert len(before) >= 4
    assert values()[: len(before)] == before
    assert [trial.value for trial in study.trials[: len(before)]] == [value for (value,) in before]
    assert len(study.trials) == len(values()) > len(before)


def test_the_job_file_means_the_same():
    job = read_job(RELEASED / "job.toml")
    assert job.command()[1:] == [
        "--bind",
        "127.0.0.1",
        "--port",
        "6479",
        "--save",
        "",
        "--hz",
        "10",
    ]
    assert " ".join(job.command(job.load.command)).endswith("-n 2000 -r 1000 -c 16 -P 1 --csv")
    assert (job.variables(), job.load.timeout) == ({"LANG": "C"}, 60)
    assert (job.parameters["hz"].max, job.parameters["hz"].step) == (100, 10)
    assert job.parameters["check_pointers"].setting == "check_pointers"
    assert job.tune == {"maximize": "throughput"}


def test_the_platform_file_keeps_every_constant():
    stored = tomllib.loads((RELEASED / "platform.toml").read_text())
    del stored["format"], stored["base"]
    assert lost(stored, load_platform(RELEASED / "platform.toml").model_dump(mode="json")) == []


@pytest.mark.parametrize("name", ["prediction", "difference", "advice"])
def test_a_result_for_sev_snp_keeps_every_field_and_is_reported(name):
    path = RELEASED / f"sev-snp/{name}.json"
    stored, document = json.loads(path.read_text()), read_result(path)
    assert lost(stored, document.model_dump(mode="json")) == []
    assert "1.49x" in page([document]) or name == "advice"
    assert "not measured on SEV-SNP" in " ".join(" ".join(map(str, screen_of(document))).split())


@pytest.mark.parametrize("name", ["based", "whole"])
def test_a_platform_file_for_sev_snp_still_predicts(name):
    path = RELEASED / f"sev-snp/{name}.toml"
    exit_us = tomllib.loads(path.read_text())["constants"]["vm_exit_ns"]["value"]
    settings = resolve_settings(platform=path)
    assert (settings.technology.name, settings.runtime) == ("sev-snp", "vm")
    assert settings.values["vm_exit_ns"] == exit_us * 1000
    assert predict(RELEASED / "redis.profile", settings).slowdown.estimate > 1
