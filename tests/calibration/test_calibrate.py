"""`calibrate` against the emulator, with costs so large that no noise can hide them."""

import json
import subprocess

import pytest

from enclavelab.core.programs import workloads_path
from enclavelab.measure.calibration import microbenchmarks
from enclavelab.measure.calibration.platform_file import write_platform
from enclavelab.measure.calibration.timing import BenchmarkFiles, Stopwatch
from enclavelab.platforms import load_platform
from enclavelab.results import read_result
from runtimes import use_standins
from support import enclavelab

HIDDEN = """format = 1
base = "ice-lake"
[constants]
hash_byte_ns = 40
gcm_byte_ns = 90
clock_read_ns = 400
ecall_ns = 123456
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrate")
    (folder / "hidden.toml").write_text(HIDDEN)
    (folder / "base.toml").write_text('format = 1\nbase = "ice-lake"\n')
    (folder / "out").mkdir()
    done = enclavelab(
        *("calibrate", "--on", "emulator", "--platform", "hidden.toml", "--base", "base.toml"),
        *("--only", "file-crypto", "--only", "clock", "--runs", "3"),
        *("-o", "out/my.toml", "--json", "result.json"),
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_hidden_constants_are_recovered_and_the_rest_stay_the_bases(made):
    constants = load_platform(made[0] / "out/my.toml").constants
    for name, hidden in {"hash_byte_ns": 40, "gcm_byte_ns": 90, "clock_read_ns": 400}.items():
        assert hidden / 2 < constants[name].value < hidden * 2
        assert constants[name].origin == "fitted"
        assert "emulator (emulated)" in constants[name].source
    assert constants["ecall_ns"] == load_platform("ice-lake").constants["ecall_ns"]
    assert "123456" not in json.dumps(
        list(read_result(made[0] / "result.json").settings.values.values())
    )


def test_workloads_that_were_held_out_are_predicted_better_than_by_the_base(made):
    checks = [each for each in read_result(made[0] / "result.json").timings if each.held_out]
    assert len(checks) == 2
    for check in checks:
        assert abs(check.error(check.predicted_ns)) < abs(check.error(check.base_predicted_ns))
        assert check.name in made[1]
    assert "not measured on SGX" in made[1]


def test_a_prediction_from_the_file_or_one_based_on_it_names_the_basis(made):
    child = made[0] / "child.toml"
    child.write_text('format = 1\nbase = "out/my.toml"\nbasis = "hardware"\n')
    done = enclavelab("predict", "--platform", child, "--json", "-", "--", "true")
    prediction = json.loads(done.stdout)
    assert prediction["settings"]["platform_basis"] == "emulated"
    assert any("calibrated on the emulator" in text for text in prediction["warnings"])


def test_a_file_is_replaced_only_with_force(made, tmp_path):
    path = tmp_path / "my.toml"
    path.write_text("mine")
    done = enclavelab("calibrate", "--on", "emulator", "-o", path)
    assert (done.returncode, path.read_text()) == (2, "mine")
    assert "--force" in done.stderr
    result = read_result(made[0] / "result.json").model_copy(update={"base": "ice-lake"})
    write_platform(result, path, force=True)
    assert load_platform(path).basis == "emulated"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--on", "native"], "adds no cost"),
        (["--on", "emulator", "--only", "pageing"], "paging"),
        (["--on", "emulator", "--runs", "2"], "3 or more"),
        (["--on", "gramine-sgx", "--base", "sev-snp"], "Use --on guest"),
        (["--on", "emulator", "--max-memory", "900T"], "free memory"),
    ],
)
def test_bad_input_gets_its_fix(arguments, said):
    done = enclavelab("calibrate", *arguments)
    assert done.returncode == 2
    assert said in done.stderr


@pytest.mark.parametrize("words", [["nope"], ["clock", "cuont=1"], ["clock", "count=0"], ["read"]])
def test_the_executable_refuses_a_mistake_in_one_line(words):
    done = subprocess.run([workloads_path(), "micro", *words], capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)


def test_the_basis_is_hardware_once_the_runs_have_shown_enclaves(tmp_path, monkeypatch):
    use_standins(tmp_path, monkeypatch)
    (tmp_path / "work").mkdir()
    files = BenchmarkFiles(tmp_path / "work")
    files.prepare()
    stopwatch = Stopwatch("gramine-sgx", load_platform("ice-lake"), files)
    assert stopwatch.basis == "no-enclave"
    stopwatch(microbenchmarks.sweep(1 << 20))
    assert stopwatch.basis == "hardware"
