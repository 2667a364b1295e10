"""Files from a later release, and files that Windows saved."""

import json
import shutil
import sqlite3
from codecs import BOM_UTF8
from contextlib import closing

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import read_job
from enclavelab.manifests import read_occlum
from enclavelab.platforms import load_platform
from enclavelab.profiles import open_profile
from enclavelab.research.chip.settings import CHIP, read_chip
from enclavelab.research.sgxtuner import import_sgxtuner
from enclavelab.results import read_result
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from enclavelab.tuning.tuning import tune
from profile_parts import Parts
from support import CONFIGURATIONS, RELEASED


def open_newer_profile(path, release):
    parts = Parts.of(RELEASED / "redis.profile")
    parts.format, parts.summary = 3, {"run": {"release": release}, "events": "counted anew"}
    path.write_bytes(parts.joined())
    open_profile(path)


def open_newer_result(path, release):
    path.write_text(json.dumps({"format": 2, "kind": "prediction", "release": release}))
    read_result(path)


def open_newer_platform(path, release):
    path.write_text(f"format = 3\nrelease = {json.dumps(release)}\nnovelty = 1")
    load_platform(path)


def open_newer_job(path, release):
    path.write_text(f"format = 2\nrelease = {json.dumps(release)}\nnovelty = 1")
    read_job(path)


def open_newer_study(path, release):
    shutil.copy(RELEASED / "study.db", path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "UPDATE study_user_attributes SET value_json = ? WHERE key = 'enclavelab'",
            [json.dumps({"format": 2, "release": release})],
        )
    tune(read_job(RELEASED / "count.toml"), on="native", study=path, output=path.parent)


@pytest.mark.parametrize(
    "open_newer",
    [open_newer_profile, open_newer_result, open_newer_platform, open_newer_job, open_newer_study],
)
@pytest.mark.parametrize(
    ("release", "fix"), [("9.2.0", "Install enclavelab 9.2.0,"), ("\x1b[2J", "a newer enclavelab")]
)
def test_a_newer_format_says_which_release_to_get(open_newer, release, fix, tmp_path):
    known = 2 if open_newer in (open_newer_profile, open_newer_platform) else 1
    cause = rf"has format {known + 1}, .* reads up to format {known}"
    with pytest.raises(BadInput, match=cause) as refusal:
        open_newer(tmp_path / "file", release)
    assert fix in refusal.value.fix


def test_a_newer_kind_says_which_release_to_get(tmp_path):
    (tmp_path / "file").write_text('{"format": 1, "kind": "novelty", "release": "9.2.0"}')
    with pytest.raises(BadInput, match=r"Install enclavelab 9\.2\.0"):
        read_result(tmp_path / "file")


@pytest.mark.parametrize(
    ("mark", "ending"), [(BOM_UTF8, b"\n"), (b"", b"\r\n"), (BOM_UTF8, b"\r\n")]
)
@pytest.mark.parametrize(
    ("read", "sample"),
    [
        (lambda path: read_job(path).model_dump(), RELEASED / "job.toml"),
        (load_platform, RELEASED / "platform.toml"),
        (read_result, RELEASED / "prediction.json"),
        (read_chip, CHIP),
        (read_manifest, CONFIGURATIONS / "app.manifest.template"),
        (read_occlum, CONFIGURATIONS / "Occlum.json"),
        (import_sgxtuner, CONFIGURATIONS / "conf.xml"),
    ],
    ids=["job", "platform", "result", "chip", "manifest", "occlum", "sgxtuner"],
)
def test_a_byte_order_mark_and_crlf_change_nothing(read, sample, mark, ending, tmp_path):
    path = tmp_path / sample.name
    path.write_bytes(sample.read_bytes())
    clean = read(path)
    path.write_bytes(mark + sample.read_bytes().replace(b"\n", ending))
    assert read(path) == clean
