import json
import tomllib
from functools import cache

import pytest
from jsonschema import Draft202012Validator

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.jobs.reading import read_job
from enclavelab.platforms.files import load_platform
from enclavelab.report.schemas import schema_text
from enclavelab.results.storage import KINDS
from enclavelab.tuning.job.plan import read_plan
from support import RELEASED, ROOT

TARGET = '[target]\ncommand = ["true"]\n'
SERVER = TARGET + 'port = 80\n[load]\ncommand = "true"\n'
CONSTANTS = 'format = 1\nbase = "skylake"\n[constants]\n'


@cache
def validator(name):
    return Draft202012Validator(json.loads(schema_text(name)))


def toml(path):
    return tomllib.loads(path.read_text())


def assert_agree(name, read, text, valid, folder):
    path = folder / "file.toml"
    path.write_text(text)
    assert validator(name).is_valid(toml(path)) == valid
    if valid:
        read(path)
    else:
        with pytest.raises(BadInput):
            read(path)


@pytest.mark.parametrize("name", ["job", "platform", *KINDS])
def test_the_command_prints_a_valid_schema(name, capsys):
    assert run(["schema", name]) == 0
    Draft202012Validator.check_schema(json.loads(capsys.readouterr().out))


def test_the_command_lists_the_names_and_corrects_a_name(capsys):
    assert run(["schema"]) == 0
    assert set(capsys.readouterr().out.splitlines()) == {"job", "platform", *KINDS}
    assert run(["schema", "predict"]) == 2
    assert "Did you mean 'prediction'?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "folder"), [("job", "examples"), ("platform", "src/enclavelab/platforms/data")]
)
def test_every_bundled_file_is_valid(name, folder):
    paths = list((ROOT / folder).rglob("*.toml"))
    assert len(paths) >= 5
    for path in paths:
        validator(name).validate(toml(path))


def test_every_released_file_is_valid():
    kinds = set()
    for path in RELEASED.rglob("*.json"):
        result = json.loads(path.read_text())
        validator(result["kind"]).validate(result)
        kinds.add(result["kind"])
    assert kinds == set(KINDS) - {"check"}  # No release has written one.
    for table in map(toml, RELEASED.rglob("*.toml")):
        validator("job" if "target" in table else "platform").validate(table)


@pytest.mark.parametrize(
    "change",
    [{"format": 2}, {"kind": "study"}, {"basis": "hardware"}, {"slowdown": 2}, {"machine": {}}],
    ids=str,
)
def test_a_spoilt_result_is_not_valid(change):
    results = (json.loads(path.read_text()) for path in sorted(RELEASED.rglob("*.json")))
    prediction = next(result for result in results if result["kind"] == "prediction")
    assert not validator("prediction").is_valid(prediction | change)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('[target]\ncommand = "sleep 1"', True),
        ('[target]\ncommand = ["sleep", 1]\nenv = { A = 1, B = true }', True),
        (TARGET + 'port = "80"\ntimeout = "1.5 MIN"\nstop_timeout = 2', True),
        (SERVER + 'metrics = { a = "json:x", b = { regex = "(1)", unit = "ms" } }', True),
        (TARGET + '[parameters]\na = 1\nb = [1, "x"]\nc = { true = "-v", false = [] }', True),
        (TARGET + '[parameters]\na = { min = 1, max = 8.5, log = "yes" }', True),
        (TARGET + '[tune]\nbudget = "30m"\nlimits = "seconds < 5s"\nspace = ["gramine"]', True),
        ("format = 1\n" + TARGET, True),
        ("format = 2\n" + TARGET, False),
        ("", False),
        ('command = "true"', False),
        ("[target]\ncommand = []", False),
        (TARGET + "prot = 80", False),
        (TARGET + "port = 70000", False),
        (TARGET + 'port = "http"', False),
        (TARGET + 'timeout = "5 parsecs"', False),
        (TARGET + "timeout = 0", False),
        (TARGET + 'env = ["A=1"]', False),
        (TARGET + '[load]\ncommand = "true"', False),
        (SERVER + 'metrics = { a = { unit = "ms" } }', False),
        (TARGET + "[parameters]\na = { min = 1 }", False),
        (TARGET + '[parameters]\na = { min = "1", max = "2" }', False),
        (TARGET + "[parameters]\na = []", False),
        (TARGET + '[tune]\nmaximise = "throughput"', False),
        (TARGET + '[tune]\nmaximize = "a"\nminimize = "b"', False),
        (TARGET + '[tune]\nstrategy = "best"', False),
        (TARGET + "[tune]\nbudget = 0", False),
    ],
)
def test_the_job_schema_agrees_with_the_reader(text, valid, tmp_path):
    assert_agree("job", lambda path: read_plan(read_job(path)), text, valid, tmp_path)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        (CONSTANTS, True),
        (CONSTANTS + 'epc_bytes = "92M"\nllc_bytes = "1.5 mib"\ncores = "8"', True),
        (CONSTANTS + 'ocall_ns = "4.5µs"\necall_ns = 4500\npause_ns = "1E2 NS"', True),
        (CONSTANTS + 'ocall_ns = { value = 4, unit = "us", range = [3, "5"] }', True),
        (CONSTANTS + 'epc_bytes = { value = "92M", range = ["90M", "1G"] }', True),
        (CONSTANTS + 'store_bypass_share = "20%"', True),
        ('base = "skylake"', False),
        ("format = 1", False),
        ('format = 3\nbase = "skylake"', False),
        ('format = 1\nbase = "skylake"\ncores = 8', False),
        (CONSTANTS + "ocal_ns = 1", False),
        (CONSTANTS + "ocall_ns = -1", False),
        (CONSTANTS + "ocall_ns = true", False),
        (CONSTANTS + 'ocall_ns = "4M"', False),
        (CONSTANTS + 'epc_bytes = "big"', False),
        (CONSTANTS + "cores = 1.5", False),
        (CONSTANTS + 'calling = "exit"', False),
        (CONSTANTS + 'ocall_ns = { value = 4, unit = "MiB" }', False),
        (CONSTANTS + "ocall_ns = { value = 4, range = [3] }", False),
        (CONSTANTS + 'ocall_ns = { value = 4, origin = "guessed" }', False),
    ],
)
def test_the_platform_schema_agrees_with_the_reader(text, valid, tmp_path):
    assert_agree("platform", load_platform, text, valid, tmp_path)
