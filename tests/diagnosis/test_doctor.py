import json
import os
import tempfile
from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.core.sgx import this_sgx
from enclavelab.measure.backends.registry import backend_names
from enclavelab.measure.diagnosis import diagnose
from enclavelab.measure.diagnosis.hardware import _PLATFORMS, nearest_platform, sgx_checks
from enclavelab.measure.diagnosis.trials import Found, TrialCheck, run_trials
from enclavelab.platforms import platform_names
from enclavelab.results import read_result
from machines import COFFEE_LAKE, HASWELL, machine, put
from screens import screen_of
from support import enclavelab, eventually

PATIENT = 120


def install(folder, name, script):
    put(folder, name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_a_bare_machine_is_told_what_works_and_what_to_install(tmp_path):
    saved, env = tmp_path / "doctor.json", os.environ | {"PATH": str(tmp_path)}
    done = enclavelab("doctor", "--verbose", "--json", saved, "--timeout", PATIENT, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Fix: sudo apt install apache2-utils\n" in done.stdout
    assert "Works     record, predict" in done.stdout
    diagnosis = read_result(saved)
    assert (diagnosis.kind, diagnosis.sgx.usable) == ("diagnosis", this_sgx().usable)
    assert [c.name for c in diagnosis.checks if c.group == "backends"] == backend_names()
    assert set(diagnosis.usable_backends) - {"scone"} == {"emulator", "native"}
    assert all(check.fix for check in diagnosis.checks if check.ok is False)


def test_tools_are_found_with_their_versions_and_faults(tmp_path):
    install(tmp_path, "gramine-direct", "echo 'Gramine 1.7 (abc)'")
    install(tmp_path, "gramine-manifest", "")
    install(tmp_path, "sgx-lkl-run-oe", "echo 'libssl.so.1: not found'; exit 127")
    install(tmp_path, "valkey-benchmark", "")
    env = os.environ | {"PATH": str(tmp_path)}
    done = enclavelab("doctor", "--json", "-", "--timeout", PATIENT, env=env)
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    assert (checks["Gramine"]["ok"], checks["Gramine"]["version"]) == (True, "1.7")
    assert "older than Gramine 1.8" in checks["gramine-direct"]["detail"]
    assert checks["SGX-LKL"]["ok"] is False
    assert "libssl.so.1" in checks["SGX-LKL"]["detail"]
    assert checks["redis-benchmark"]["detail"] == str(tmp_path / "valkey-benchmark")


def test_a_tool_that_hangs_is_given_up_and_ended(tmp_path, monkeypatch):
    install(tmp_path, "gramine-direct", f"echo $$ >> {tmp_path}/pids; exec /bin/sleep 600")
    install(tmp_path, "gramine-manifest", "")
    monkeypatch.setenv("PATH", str(tmp_path))

    def hung():  # on a busy machine, the tool may not have started in time
        diagnosis = diagnose(timeout=1)
        assert "no answer in 1 s" in diagnosis.check("runtimes", "Gramine").detail
        assert "gramine-direct" not in diagnosis.usable_backends
        return (tmp_path / "pids").exists()

    def ended(pid):
        try:
            return not Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return True

    assert eventually(hung)
    assert eventually(lambda: all(map(ended, (tmp_path / "pids").read_text().split())))


def test_a_check_that_crashes_spoils_no_other():
    trials = [
        TrialCheck("machine", "a", lambda: os._exit(1)),
        TrialCheck("machine", "b", lambda: Found("x")),
    ]
    assert [(check.ok, check.detail) for check in run_trials(trials, PATIENT)] == [
        (False, "The check crashed."),
        (True, "x"),
    ]


def test_a_check_leaves_no_files():
    (check,) = run_trials([TrialCheck("machine", "a", lambda: Found(tempfile.mkdtemp()))], PATIENT)
    assert check.ok
    assert not Path(check.detail).parent.exists()


def test_a_machine_with_sgx2(tmp_path):
    meminfo = "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\nSwapTotal: 2097152 kB\n"
    put(machine(tmp_path, epc=(64 << 30,)), "proc/meminfo", meminfo)
    diagnosis = diagnose(root=tmp_path, timeout=PATIENT)
    assert (diagnosis.nearest_platform, diagnosis.sgx.edmm) == ("ice-lake", True)
    screen = " ".join(" ".join(line.plain for line in screen_of(diagnosis)).split())
    for text in (
        "yes EPC 64 GiB",
        "yes EDMM",
        "8 GiB, 4 GiB available, 2 GiB of swap",
        "calibrate",
    ):
        assert text in screen


@pytest.mark.parametrize(
    ("traits", "platform", "marks"),
    [
        ({"model": COFFEE_LAKE}, "coffee-lake", [True, None, False, True]),
        ({"kernel": "5.15.0"}, "ice-lake", [True, None, False, True]),
        ({"model": 0xFE, "epc": (1 << 30,)}, None, [True, True, None, None]),
        ({"flags": "", "device": None}, "ice-lake", [False, True]),
        ({"flags": "", "device": None, "model": HASWELL}, None, [False, None]),
        ({"flags": "sev_snp", "device": None, "vendor": "AuthenticAMD"}, "sev-snp", [False, True]),
    ],
)
def test_enclaves_epc_edmm_and_platform(tmp_path, traits, platform, marks):
    root = machine(tmp_path, **traits)
    assert nearest_platform(root) == platform
    assert [check.ok for check in sgx_checks(this_sgx(root), platform)] == marks


def test_every_nearest_platform_exists():
    assert {*_PLATFORMS, "sev-snp"} <= set(platform_names())


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_a_bad_timeout_is_refused(timeout):
    with pytest.raises(BadInput, match="--timeout"):
        diagnose(timeout=timeout)


def test_no_driver_is_recommended_or_passed_that_gramine_cannot_use(tmp_path):
    locked = this_sgx(machine(tmp_path / "locked", device=None, flags="sgx"))
    assert "isgx" not in locked.obstacle.fix
    old = this_sgx(machine(tmp_path / "old", kernel="4.15.0", device="/dev/isgx"))
    (driver,) = (check for check in sgx_checks(old, None) if check.name == "driver")
    assert (driver.ok, "cannot use /dev/isgx" in driver.detail) == (False, True)
    new = this_sgx(machine(tmp_path / "new"))
    assert "driver" not in [check.name for check in sgx_checks(new, None)]
