"""The replay model as a prior, on real recordings."""

import os

import numpy as np
import pytest

import servers
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch
from enclavelab.profiles.workers import working
from enclavelab.tuning.cluster.interface import LocalNode
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.plan import job_space, read_plan
from enclavelab.tuning.prior import predicted as replaying
from enclavelab.tuning.prior.design import Interpolation, explore
from enclavelab.tuning.prior.predicted import known_axes, predicted_prior
from enclavelab.tuning.search.space import Dimension, Space
from support import find_free_port

COPY = {"command": ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=3000"]}
UNKNOWN = {"colour": {"choices": ["red", "blue"], "env": "COLOUR"}}
PLATFORM = {"platform": {"choices": ["sev-snp", "skylake"], "setting": "platform"}}


def study_of(job, parameters, on="emulator", launch=None, **tune):
    job = Job(**job.model_dump(exclude_unset=True) | {"parameters": parameters}).in_folder(
        job.folder
    )
    plan = read_plan(job, **tune)
    evaluation = JobEvaluation(job, plan, on, launch=launch)
    return evaluation, *job_space(evaluation.job, plan)


def guessed(prior, *points):
    return prior(np.array(points)).tolist()


def test_a_batch_job_is_recorded_once_and_guessed_by_what_the_model_knows(tmp_path, monkeypatch):
    recordings, record = [], replaying.record
    monkeypatch.setattr(
        replaying, "record", lambda *args, **named: recordings.append(1) or record(*args, **named)
    )
    (data := tmp_path / "data").write_text("old")
    job = Job(target={"command": ["sh", "-c", 'cat "$0"; "$@"', str(data), *COPY["command"]]})
    study = study_of(job, PLATFORM | UNKNOWN)
    points = [(0, 0), (0, 1), (1, 0), (1, 1)]
    in_vm, also_in_vm, in_enclave, also_in_enclave = first = guessed(
        predicted_prior(*study), *points
    )
    assert (in_vm, in_enclave) == (also_in_vm, also_in_enclave)
    assert in_enclave < in_vm < 0
    assert guessed(predicted_prior(*study), *points) == first
    assert len(recordings) == 1
    data.write_text("new")
    predicted_prior(*study)
    assert len(recordings) == 2


def test_a_node_can_make_it():
    class Elsewhere:
        node = LocalNode()
        run = node.run

    prior = predicted_prior(*study_of(Job(target=COPY), PLATFORM), nodes=Elsewhere())
    in_vm, in_enclave = guessed(prior, (0,), (1,))
    assert in_enclave < in_vm


@pytest.mark.parametrize("objective", [{"maximize": "throughput"}, {"minimize": "p99"}])
def test_a_server_is_expected_to_hang_or_to_crowd_its_core(public_path, objective):
    parameters = {
        "calling": {"default": "mn", "setting": "calling"},
        "runtime": {"default": "scone", "setting": "runtime"},
        "espins": {"default": 50_000, "setting": "espins"},
        "sthreads": {"choices": [1, 12], "default": 12, "setting": "sthreads"},
        "ethreads": {"choices": [1, 12], "setting": "ethreads"},
    }
    core = [min(os.sched_getaffinity(0))]
    launch = Launch(target_cpus=core, load_cpus=core)
    job = servers.memcached(public_path, find_free_port())
    prior = predicted_prior(*study_of(job, parameters, launch=launch, **objective))
    hangs, fits, crowded = guessed(prior, (0, 0), (1, 0), (1, 1))
    assert np.isnan(hangs)
    assert fits > crowded


def test_threads_and_manifest_keys_are_known():
    parameters = UNKNOWN | {
        "threads": {"min": 1, "max": 4},
        "size": {"choices": ["256M", "1G"], "key": "sgx.enclave_size"},
        "rpc": {"choices": [0, 4], "key": "sgx.insecure__rpc_thread_num"},
        "log": {"choices": ["none", "error"], "key": "loader.log_level"},
    }
    job = Job(target={"command": ["echo", "{threads}"]})
    assert known_axes(*study_of(job, parameters, "gramine-sgx", allow_insecure=True)) == [1, 2, 3]


@pytest.mark.parametrize(
    ("parameters", "tune", "said"),
    [
        (UNKNOWN, {}, r"none of the parameters \(colour\)"),
        (PLATFORM, {"minimize": "ocalls"}, "ocalls"),
    ],
)
def test_it_refuses_what_it_cannot_guess(parameters, tune, said):
    with pytest.raises(BadInput, match=said):
        predicted_prior(*study_of(Job(target=COPY), parameters, **tune))


def test_a_large_space_is_guessed_from_a_few_hundred_points():
    def truth(point):
        return None if point[0] < 5 else 1 + 30 / point[0] + abs(point[2] - 20) / 10

    space = Space(tuple(Dimension(name, range(40), ordered=True) for name in "abcd"))
    with working() as workers:
        design = explore(
            truth, space, (9, 9, 9, 9), [0, 2, 3],
            maximize=False, seconds=600, workers=workers, tell=lambda _: None,
        )  # fmt: skip
    points = np.random.default_rng(0).integers(40, size=(1000, 4))
    expected = np.array([truth(point) for point in points], dtype=float)
    guesses = Interpolation(space, design)(points)
    assert len(design.points) < 1000
    assert (np.isnan(guesses) == np.isnan(expected)).mean() > 0.98
    assert np.nanmean(abs(guesses / expected - 1)) < 0.03


@pytest.mark.parametrize(
    ("on", "axes"), [("native", []), ("gramine-direct", []), ("emulator", [0]), ("scone", [0])]
)
def test_a_cost_of_enclaves_is_guessed_only_where_there_is_one(on, axes):
    parameters = {"size": {"choices": ["1G", "2G"], "setting": "enclave_bytes", "env": "SIZE"}}
    assert known_axes(*study_of(Job(target=COPY), parameters, on)) == axes
