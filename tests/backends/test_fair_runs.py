"""A real runtime does the native run's work, on this machine's terms, and spares the data."""

import os
import sqlite3
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import runtimes
from enclavelab.core.cache import cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.sgx import Sgx
from enclavelab.core.units import GIB, MIB
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import measure, take_sample
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.runtimes.gramine.running.document import get, probe_of
from enclavelab.runtimes.launching import evidence
from support import need

OWN = """\
libos.entrypoint = "/bin/sh"
loader.insecure__use_cmdline_argv = true
loader.env.FIXED = "inside"
loader.env.PASSED = { passthrough = true }
fs.mounts = []
fs.start_dir = "%s"
sgx.trusted_files = []
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "job").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def standins(folder, tmp_path, monkeypatch):
    runtimes.use_standins(tmp_path / "runtime", monkeypatch)


@pytest.fixture(params=["standin", "real"])
def gramine(request, folder, tmp_path, monkeypatch):
    if request.param == "real":
        runtimes.use_real("gramine-direct", tmp_path, monkeypatch)
    else:
        runtimes.use_standins(tmp_path / "runtime", monkeypatch)
    return request.param


def output_of(job, name="gramine-direct", **options):
    backend, outcomes = open_backend(name, launch=Launch(output="capture"), **options), []
    take_sample(job, backend, on_outcome=outcomes.append)
    return outcomes[0].raw_output, backend


def test_deleting_rows_on_the_real_gramine_deletes_none(folder, tmp_path, monkeypatch):
    runtimes.use_real("gramine-direct", tmp_path, monkeypatch)
    with sqlite3.connect("shop.db") as shop:
        shop.executescript("create table t(a); insert into t values (1), (2)")
    before = Path("shop.db").read_bytes()
    job = command([need("sqlite3", "sqlite3"), "shop.db", "delete from t; select changes()"])
    output, backend = output_of(job)
    assert (output, Path("shop.db").read_bytes()) == ("2\n", before)
    assert "throw-away copy" in backend.notes()[0]


def test_the_private_copy_holds_what_the_rehearsal_never_read(gramine, folder):
    (folder / "unread/empty").mkdir(parents=True)
    (folder / "unread/table").write_text("rows")
    (folder / "unread/table").chmod(0o640)
    job, backend = command(["sh", "-c", "echo > log"]), open_backend("gramine-direct")
    with backend.session(job) as session:
        [copy] = session.launch.cwd.glob("encrypted/*/job")
        held = {str(path.relative_to(copy)) for path in copy.rglob("*")}
        assert held == {"unread", "unread/empty", "unread/table"}
        assert (copy / "unread/table").stat().st_mode & 0o777 == 0o640


def test_of_a_shared_folder_it_holds_the_jobs_part_only(standins, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    for name in ("data/unread", "neighbour/file"):
        (folder / name).parent.mkdir()
        (folder / name).write_text("text")
    job = command(["sh", "-c", "echo > log; echo > data/log"])
    with open_backend("gramine-direct").session(job) as session:
        held = {path.name for path in session.launch.cwd.glob("encrypted/**/*")}
    assert "unread" in held
    assert "neighbour" not in held


def test_both_sides_get_one_environment_which_no_file_holds(gramine, monkeypatch):
    for name, value in {"FROM_HOST": "host-canary", "SGX": "mine", "PERF": "1"}.items():
        monkeypatch.setenv(name, value)
    script = 'echo "$FROM_HOST $FROM_JOB $SGX $PERF $HOME $PATH $PWD"'
    job = Job(target={"command": ["sh", "-c", script], "env": {"FROM_JOB": "job-canary"}})
    native = output_of(job, "native")[0]
    assert native.startswith("host-canary job-canary")
    assert output_of(job)[0] == native
    kept = (path.read_bytes() for path in cache_folder().rglob("*") if path.is_file())
    assert not any(b"-canary" in content for content in kept)


def test_the_native_side_takes_the_environment_of_the_users_manifest(standins, folder, monkeypatch):
    for name in ("FIXED", "PASSED", "DROPPED"):
        monkeypatch.setenv(name, "host")
    (folder / "own").write_text(OWN % folder)
    job = command(["sh", "-c", 'echo "$FIXED $PASSED $DROPPED" >> seen'])
    on = ["native", "emulator", "gramine-direct"]
    measure(job, on=on, runs=1, warmup=0, manifest="own").raise_if_failed()
    assert (folder / "seen").read_text() == "inside host \n" * 3


@pytest.mark.parametrize("manifest", [None, "own"])
def test_a_run_that_would_lose_writes_is_refused(standins, folder, manifest):
    (folder / "own").write_text(OWN % folder)
    shared = "exec 3>> log; echo a >&3; /bin/echo b >> log; echo c >&3"
    with pytest.raises(BadInput, match="log"):
        output_of(command(["sh", "-c", shared]), manifest=manifest)
    assert not (folder / "log").exists()
    apart = command(["sh", "-c", "/bin/echo a > one; /bin/echo b > two"])
    sample = take_sample(apart, open_backend("gramine-direct", manifest=manifest))
    assert not [warning for warning in sample.warnings if "overwrite" in warning]


def test_the_real_signer_takes_a_generated_manifest(folder, tmp_path, monkeypatch):
    (tmp_path / "sgx_enclave").touch()
    monkeypatch.setattr(evidence, "DEVICES", (tmp_path / "sgx_enclave",))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    runtimes.use_real("gramine-sgx", tmp_path, monkeypatch)
    job = command(["sh", "-c", "echo > log"])
    prepared = open_backend("gramine-sgx").prepare(job, lambda *_: None)
    assert Path(f"{prepared.command[1]}.sig").stat().st_size == 1808  # a SIGSTRUCT


def test_the_probe_writes_no_log_of_the_users(standins):
    assert get(probe_of({"loader": {"log_file": "log"}}), "loader.log_file") is None


@pytest.mark.parametrize(
    ("name", "keys", "counted"),
    [
        ("gramine-direct", {}, True),
        ("gramine-sgx", {}, False),
        ("gramine-sgx", {"sgx.debug": True}, False),
        ("gramine-sgx", {"sgx.debug": True, "sgx.enable_stats": True}, True),
        ("occlum", {}, False),
    ],
)
def test_counters_that_miss_the_enclave_are_not_read(standins, name, keys, counted):
    backend = open_backend(name, configuration=keys)
    Path(os.environ["STANDIN_LOG"]).with_name("loader").touch()
    with backend.session(command(["true"])) as session:
        assert (session.launch.events != {}) == counted
    assert any("no hardware counters" in text for text in backend.estimated()) != counted


def test_the_enclave_is_sized_for_this_machine(standins, monkeypatch):
    small = Sgx(frozenset(), (6, 1), "/dev/sgx_enclave", "in-kernel", 93 * MIB, False, None)
    job = command(["true"])
    for sgx2 in (False, True):
        monkeypatch.setattr(evidence, "this_sgx", lambda sgx2=sgx2: replace(small, sgx2=sgx2))
        backend = output_of(job, "gramine-sgx")[1]
        assert backend.settings.values["epc_bytes"] == 93 * MIB
        assert get(backend.document, "sgx.edmm_enable") == sgx2
    chosen = open_backend("gramine-sgx", resolve_settings(epc="1G"))
    assert chosen.settings.values["epc_bytes"] == GIB


def test_time_limits_allow_for_building_a_large_enclave(standins, free_port):
    backend = open_backend("gramine-sgx", configuration={"sgx.enclave_size": "64G"})
    with backend.session(command(["true"])) as session:
        patient = Launch(output="capture", startup_allowance=session.launch.startup_allowance)
    assert patient.startup_allowance > 64 * 45 / 8  # the slowest build that a platform cites
    run_job(Job(target={"command": ["sleep", "0.2"], "timeout": 0.01}), patient)
    serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "{port}"]
    fetch = "from urllib.request import urlopen; urlopen('http://127.0.0.1:{port}')"
    target = {"command": serve, "port": free_port, "ready_timeout": 0.001}
    run_job(Job(target=target, load={"command": [sys.executable, "-c", fetch]}), patient)
