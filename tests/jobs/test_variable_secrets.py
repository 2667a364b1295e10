"""A value under `env` is masked if it may be a secret, and shown if it plainly is none."""

import base64
import random
import string

import pytest

from enclavelab.jobs import Job


def secrets(name, value, folder):
    job = Job(target={"command": ["true", value], "env": {name: value}})
    return job.in_folder(folder).argument_secrets()


ORDINARY = """shop.db production postgresql localhost 127.0.0.1 fe80::1 [::1]:8080 10.0.0.1:6379
db.example.com:5432 http://localhost:8080/api 1000000 0.00001 2048MB out/run-2/result.json
/var/lib/not-made/yet ../data/Train_v2.csv"""


@pytest.mark.parametrize("value", ORDINARY.split())
def test_an_ordinary_value_is_a_secret_only_by_its_name(value, tmp_path):
    assert secrets("SETTING", value, tmp_path) == []
    assert secrets("DB_PASSWORD", value, tmp_path) == [value]


def test_folders_that_exist_may_have_any_name(tmp_path):
    (tmp_path / "x7Kq92mZ").mkdir()
    for value in ("x7Kq92mZ", "x7Kq92mZ/new.db", f"{tmp_path}/x7Kq92mZ/new.db"):
        assert secrets("DB", value, tmp_path) == []


@pytest.mark.parametrize("shape", ["{}", "out/{}.db", "https://example.com/hook/{}"])
def test_a_random_value_is_a_secret_under_any_name(shape, tmp_path):
    draw = random.Random(0)
    for _ in range(40):
        alphabets = (string.ascii_lowercase, string.digits, "0123456789abcdef")
        values = ["".join(draw.choices(alphabet, k=20)) for alphabet in alphabets]
        values += [base64.b64encode(draw.randbytes(15)).decode(), "xkqjzvbwpt", "x7Kq92mZ"]
        for value in map(shape.format, values):
            assert secrets("HOST", value, tmp_path) == [value]
