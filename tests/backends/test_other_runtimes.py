"""The exact commands and files for Occlum, SCONE and SGX-LKL, against stand-ins."""

import json
import os
import shutil
from pathlib import Path

import pytest

import runtimes
from enclavelab.core.cache import cache_folder
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Launch, Target, run_job
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.runtimes.configuring.configuring import configure

CAT, TRUE = shutil.which("cat"), shutil.which("true", path=os.defpath)


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    log = runtimes.use_standins(tmp_path / "runtime", monkeypatch)
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    Path("in.txt").write_text("first")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture
def legacy(tmp_path):
    (tmp_path / "runtime/bin/sgx-lkl-run-oe").unlink()


def run(name, *words, overrides=(), **options):
    """The output, the basis and the totals."""
    job, settings = command(list(words)), resolve_settings(overrides=list(overrides))
    backend = open_backend(name, settings, launch=Launch(output="capture"), **options)
    with backend.session(job) as session:
        output, totals = run_job(job, session.launch).output, session.totals()
    return output, backend.basis, totals


def built(pattern):
    (path,) = cache_folder().glob(pattern)
    return path


def test_occlum_builds_for_hardware_once_for_each_content(calls, monkeypatch):
    monkeypatch.setenv("SGX_MODE", "SIM")
    monkeypatch.setenv("TOKEN", "hunter2")
    output, basis, totals = run("occlum", "cat", "in.txt")
    assert (output, basis, totals.warnings) == ("first", "hardware", ())
    assert totals.startup_seconds > 0
    assert calls() == [
        ["occlum", "new", "instance"],
        ["copy_bom", "--file", "../bom.yaml", "--root", "image"],
        ["occlum", "build", "--sgx-mode", "HW"],
        ["occlum", "run", TRUE],
        ["occlum", "run", CAT, "in.txt"],
    ]
    assert "hunter2" not in built("occlum/*/*/instance/Occlum.json").read_text()
    run("occlum", "cat", "in.txt")
    assert [call[1] for call in calls()[5:]] == ["run", "run"]
    Path("in.txt").write_text("other")
    assert run("occlum", "cat", "in.txt")[0] == "other"
    assert not any((cache_folder() / "runs").iterdir())


def test_occlum_gets_the_jobs_variables():
    env = {"LD_LIBRARY_PATH": "/mine", "A": "1"}
    job = Job(target=Target(command=["printenv", *env], env=env))
    with open_backend("occlum", launch=Launch(output="capture")).session(job) as session:
        assert run_job(job, session.launch).output.split() == ["/mine", "1"]


def test_occlum_refuses_an_instance_built_for_simulation(monkeypatch):
    monkeypatch.setenv("STANDIN_SGX_MODE", "SIM")
    with pytest.raises(BadInput, match="did not build the instance for hardware"):
        run("occlum", "true")


def test_occlum_puts_what_was_set_on_top_of_the_users_file():
    configure("occlum", command(["true"]), directory="mine", output="capture")
    run("occlum", "true", manifest="mine/Occlum.json", overrides=["enclave_bytes=1G", "edmm=1"])
    document = json.loads(built("occlum/*/*/instance/Occlum.json").read_text())
    assert document["resource_limits"]["user_space_size"] == "1024MB"
    assert document["feature"]["enable_edmm"] is True


def test_occlum_takes_the_users_instance_and_extra_keys(tmp_path, calls):
    configure("occlum", command(["true"]), directory="mine", output="capture")
    own = Path("mine/Occlum.json")
    own.write_text(json.dumps(json.loads(own.read_text()) | {"entry_points": ["/bin"]}))
    before = own.read_text()
    Path("mine/image/bin").mkdir(parents=True)
    shutil.copy(shutil.which("echo"), "mine/image/bin/hello")
    keys = {"resource_limits.max_num_of_threads": "77"}
    assert run("occlum", "mine/image/bin/hello", "x", manifest=own, configuration=keys)[0] == "x"
    assert calls()[-1] == ["occlum", "run", "/bin/hello", "x"]
    document = json.loads(built("occlum/*/*/instance/Occlum.json").read_text())
    assert document["resource_limits"]["max_num_of_threads"] == 77
    assert own.read_text() == before
    with pytest.raises(BadInput, match=r"Did you mean 'resource_limits\.user_space_size'"):
        run("occlum", "true", configuration={"resource_limits.user_space": "1GB"})
    own.write_text(before.replace('"1MB"', '"banana"'))
    with pytest.raises(BadInput, match="kernel_space_stack_size"):
        run("occlum", "true", manifest=own)


@pytest.mark.parametrize(
    ("name", "message", "key"),
    [
        ("occlum", "Failed to enter the enclave to execute a LibOS thread", "max_num_of_threads"),
        ("occlum", "memory allocation of 4096 bytes failed", "kernel_space_heap_size"),
        ("occlum", "mmap: Cannot allocate memory", "user_space_size"),
        ("sgx-lkl", "FAIL: Not enough heap memory for Open Enclave heap", "SGXLKL_HEAP"),
        ("scone", "Out of memory", "SCONE_HEAP"),
    ],
)
def test_a_known_failure_names_the_key(name, message, key):
    """The script fails only under the runtime, and not while it is recorded."""
    script = f'[ -z "$FAIL" ] || {{ echo {message} >&2; exit 1; }}'
    job = command(["scone-program"] * (name == "scone") + ["sh", "-c", script])
    backend = open_backend(name, launch=Launch(output="capture", env={"FAIL": ""}))
    with pytest.raises(JobFailed) as failure, backend.session(job) as session:
        run_job(job, Launch(**vars(session.launch) | {"env": {**session.launch.env, "FAIL": "1"}}))
    assert key in failure.value.fix


def test_scone_is_hardware_only_when_the_program_says_so(monkeypatch):
    monkeypatch.setenv("SCONE_MODE", "SIM")
    assert run("scone", "scone-program", "echo", "x")[:2] == ("x", "hardware")
    _, basis, totals = run("scone", "echo", "export SCONE_MODE=hw")
    assert basis == "no-enclave"
    assert any("not to use SCONE" in warning for warning in totals.warnings)


def test_scone_does_not_fall_back_unseen(monkeypatch):
    monkeypatch.setenv("STANDIN_NO_SGX", "1")
    with pytest.raises(JobFailed, match="could not create the enclave"):
        run("scone", "scone-program", "true")
    Path("my.env").write_text("export SCONE_MODE=AUTO\n")
    assert run("scone", "scone-program", "true", manifest="my.env")[1] == "no-enclave"


def test_scone_gets_the_users_file_then_settings_then_keys():
    Path("my.env").write_text("SCONE_HEAP=1G\nSCONE_SSPINS=1\nSCONE_STACK=1M\n")
    script = 'echo $SCONE_HEAP $SCONE_SSPINS $SCONE_STACK $SCONE_FORK $(cat "$SCONE_CONFIG")'
    output, _, _ = run(
        *("scone", "scone-program", "sh", "-c", script),
        overrides=["sspins=5", "ethreads=2", "sthreads=1"],
        manifest="my.env",
        configuration={"SCONE_STACK": "4M", "SCONE_FORK": True},
    )
    assert output == "1G 5 4M 1 Q 1 e -1 0 0 e -1 0 0 s -1 0 0"
    with pytest.raises(BadInput, match="scone has no key 'heap'"):
        run("scone", "true", configuration={"heap": 1})


def test_sgx_lkl_runs_a_copy_of_a_disk_that_it_built(calls):
    output, basis, totals = run("sgx-lkl", "cat", "in.txt")
    assert (output, basis) == ("first", "hardware")
    assert totals.warnings == ("The program uses glibc, which SGX-LKL does not support.",)
    version, probe, call = calls()
    folder = Path(call[3]).parent
    start = ["sgx-lkl-run-oe", "--hw-debug", f"--enclave-config={folder}/enclave-config.json"]
    assert version == ["sgx-lkl-run-oe", "--version"]
    assert probe == [*start, f"{folder}/disk.img", TRUE]
    assert call == [*start, f"{folder}/disk.img", CAT, "in.txt"]
    assert not folder.exists()
    run("sgx-lkl", "cat", "in.txt", overrides=["espins=9"])
    disk = built("disks/*/*/disk.img")
    Path("my.json").write_text(json.dumps({"cwd": os.getcwd(), "env": ["A=1"]}))
    own = {"manifest": "my.json", "configuration": {"SGXLKL_HD": str(disk)}}
    assert run("sgx-lkl", "cat", "/proc/self/environ", **own)[0].strip("\0") == "A=1"
    assert calls()[-1][3] != str(disk)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("occlum", "resource_limits.user_space_size"),
        ("scone", "SCONE_HEAP"),
        ("sgx-lkl", "SGXLKL_HEAP"),
    ],
)
def test_the_time_to_build_goes_by_the_size_that_is_asked_for(name, key):
    backend = open_backend(name, configuration={key: "64GB" if name == "occlum" else "64G"})
    assert backend.prepare(command(["true"]), lambda *_: None).enclave_bytes == 64 << 30


def test_sgx_lkls_heap_goes_where_its_launcher_reads_it():
    job = command(["true"])
    backend = open_backend("sgx-lkl", configuration={"SGXLKL_HEAP": "1G"})
    with backend.session(job) as session:
        path = Path(session.launch.command[2].removeprefix("--enclave-config="))
        enclave = json.loads(path.read_text())
    assert enclave == {"image_sizes": {"num_heap_pages": 262144}, "cwd": os.getcwd()}


def test_legacy_sgx_lkl_is_hardware_only_if_built_for_it(legacy, monkeypatch):
    with pytest.raises(JobFailed, match="SGXLKL_KEY"):
        run("sgx-lkl", "true")
    monkeypatch.setenv("SGXLKL_KEY", "key.pem")
    output, basis, _ = run("sgx-lkl", "sh", "-c", "echo $SGXLKL_SSLEEP", overrides=["ssleep=2us"])
    assert (output, basis) == ("2000", "hardware")
    with pytest.raises(JobFailed, match="Lower SGXLKL_ETHREADS"):
        run("sgx-lkl", "true", overrides=["ethreads=9"])
    monkeypatch.setenv("STANDIN_LKL_MODE", "Simulation")
    assert run("sgx-lkl", "true")[1] == "no-enclave"


def test_sgx_lkl_that_is_missing_or_built_for_release(tmp_path, monkeypatch):
    monkeypatch.setenv("STANDIN_LKL_BUILD", "RELEASE")
    with pytest.raises(BadInput, match="is a release build"):
        open_backend("sgx-lkl")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match=r"sgx-lkl-run-oe is not on your PATH\.\nBuild SGX-LKL"):
        open_backend("sgx-lkl")
