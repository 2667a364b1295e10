"""What every backend must do. A new one is tested by being there."""

import os
from typing import get_args

import pytest

import runtimes
import servers
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Launch, run_job
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import take_sample
from enclavelab.measure.backends.registry import backend_class, backend_names, open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.results import Basis
from enclavelab.runtimes.launching.base import RealRuntime

ALL_RUNTIMES = [name for name in backend_names() if issubclass(backend_class(name), RealRuntime)]
# A backend that takes only ported workloads keeps the same promises in its own tests.
GENERAL = [name for name in backend_names() if backend_class(name).runs_any_job]
RUNTIMES = [name for name in ALL_RUNTIMES if name in GENERAL]


@pytest.fixture(params=[*GENERAL, *(f"{name}:standin" for name in RUNTIMES)])
def name(request, tmp_path, monkeypatch):
    name, _, standin = request.param.partition(":")
    if standin:
        runtimes.use_standins(tmp_path / "runtime", monkeypatch)
    else:
        runtimes.use_real(name, tmp_path / "runtime", monkeypatch)
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    return name


def output_of(job, name, settings=None, **launch):
    backend = open_backend(name, settings, launch=Launch(output="capture", **launch))
    backend.build(job, lambda _: None)
    with backend.session(job) as session:
        return run_job(job, session.launch).output


def test_it_has_a_basis_that_is_measured(name):
    assert open_backend(name).basis in set(get_args(Basis)) - {"predicted", "simulated"}


def test_it_claims_no_hardware_before_it_has_run(name):
    assert open_backend(name).basis != "hardware"


def test_arguments_stay_text(name):
    assert output_of(command(["echo", "$HOME {x}; *"]), name) == "$HOME {x}; *"


def test_a_failure_comes_with_the_last_output(name):
    with pytest.raises(JobFailed, match="status 3") as failure:
        output_of(command(["sh", "-c", "echo boom; exit 3"]), name)
    assert failure.value.output == "boom"


def test_cores_and_pins_confine_the_target(name):
    job = command(["sh", "-c", "exec taskset -cp $$"])
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    assert output_of(job, name, resolve_settings(cores=1)).endswith(f"list: {first}")
    assert output_of(job, name, target_cpus=[last]).endswith(f"list: {last}")


def test_more_cores_than_there_are_is_refused(name):
    with pytest.raises(BadInput, match="this machine has only"):
        open_backend(name, resolve_settings(cores=len(os.sched_getaffinity(0)) + 1))


def test_each_session_counts_from_zero(name):
    job, backend = command(["true"]), open_backend(name)
    first, second = (take_sample(job, backend) for _ in range(2))
    by_time = {"modelled_tlb_misses": 0}  # It follows the user time between exits.
    assert first.counts | by_time == second.counts | by_time
    assert first.seconds > 0


def test_a_server_is_measured_under_its_load(name, public_path, free_port):
    sample = take_sample(servers.redis(public_path, free_port), open_backend(name))
    assert sample.operations == 20000
    assert sample.latency.percentiles["p99"] >= sample.latency.percentiles["p50"] > 0
    assert sample.cpu_seconds > 0
    assert name == "native" or sample.startup_seconds > 0


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_without_a_device_there_is_no_hardware(runtime, tmp_path, monkeypatch):
    runtimes.use_standins(tmp_path / "runtime", monkeypatch, device=False)
    monkeypatch.chdir(tmp_path)
    if backend_class(runtime).needs_device:
        with pytest.raises(BadInput, match="needs SGX"):
            open_backend(runtime)
    else:
        backend = open_backend(runtime)
        take_sample(command(["true"]), backend)
        assert backend.basis == "no-enclave"


@pytest.mark.parametrize("runtime", [name for name in ALL_RUNTIMES if backend_class(name).tools])
def test_a_missing_runtime_says_what_to_install(runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="not on your PATH") as error:
        open_backend(runtime)
    assert error.value.fix == backend_class(runtime).install
