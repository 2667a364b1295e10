"""What every backend must do. A new one is tested by being there."""

import os
import sys
from typing import get_args

import pytest

import servers
from enclavelab.backends import backend_names, open_backend
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Launch, run_job
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measuring import take_sample
from enclavelab.platforms import resolve_settings
from enclavelab.results import Basis

pytestmark = pytest.mark.parametrize("name", backend_names())


def output_of(job, name, settings=None, **launch):
    backend = open_backend(name, settings, launch=Launch(output="capture", **launch))
    backend.build(job, lambda _: None)
    with backend.session(job) as session:
        return run_job(job, session.launch).output


def test_it_has_a_basis_that_is_measured(name):
    assert open_backend(name).basis in set(get_args(Basis)) - {"predicted", "simulated"}


def test_arguments_stay_text(name):
    assert output_of(command(["echo", "$HOME {x}; *"]), name) == "$HOME {x}; *"


def test_a_failure_comes_with_the_last_output(name):
    with pytest.raises(JobFailed, match="status 3") as failure:
        output_of(command(["sh", "-c", "echo boom; exit 3"]), name)
    assert failure.value.output == "boom"


def test_cores_and_pins_confine_the_target(name):
    job = command([sys.executable, "-IS", "-c", "import os; print(*os.sched_getaffinity(0))"])
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    assert output_of(job, name, resolve_settings(cores=1)) == str(first)
    assert output_of(job, name, target_cpus=[last]) == str(last)


def test_more_cores_than_there_are_is_refused(name):
    with pytest.raises(BadInput, match="this machine has only"):
        open_backend(name, resolve_settings(cores=len(os.sched_getaffinity(0)) + 1))


def test_each_session_counts_from_zero(name):
    job, backend = command(["true"]), open_backend(name)
    first, second = (take_sample(job, backend) for _ in range(2))
    assert first.counts == second.counts
    assert first.seconds > 0


def test_a_server_is_measured_under_its_load(name, public_path, free_port):
    sample = take_sample(servers.redis(public_path, free_port), open_backend(name))
    assert sample.operations == 20000
    assert sample.latency.percentiles["p99"] >= sample.latency.percentiles["p50"] > 0
    assert sample.cpu_seconds > 0
