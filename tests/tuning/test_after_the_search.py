"""The winner's second measurement, and the rising load."""

import numpy as np
import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.results.study import Rerun
from enclavelab.tuning.cluster.interface import Done, LocalNode
from enclavelab.tuning.outcome.reruns import (
    DEFAULT_ROUNDS,
    confirm,
    judge,
    measure_curve,
    rising_load,
)
from enclavelab.tuning.search.trials import Evaluation


def reruns(side, values, broken=()):
    return [Rerun(side=side, node="n", value=v, broken_limits=list(broken)) for v in values]


@pytest.mark.parametrize(
    ("start", "winner", "maximize", "breaks", "verdict"),
    [
        ([10, 11, 12], [20, 21, 22], True, "", "gain"),
        ([10, 11, 12], [20, 21, 22], False, "", "worse"),
        ([10, 11, 12], [9, 12, 13], True, "", "within-noise"),
        ([10, 11, 12], [20, None, 22], True, "", "fails"),
        ([10, 11, 12], [20, 21, 22], True, "winner", "breaks-limit"),
        ([10, 11, 12], [5, 6, 7], True, "start", "meets-limits"),
        ([10, 11, 12], [0, 0, 0], False, "", "gain"),
        ([None, None, 12], [20, 21, 22], True, "", "within-noise"),
    ],
)
def test_verdicts(start, winner, maximize, breaks, verdict):
    runs = [
        run
        for side, values in (("start", start), ("winner", winner))
        for run in reruns(side, values, ["p99 < 5ms"] * (side == breaks))
    ]
    result = judge(runs, maximize)
    assert result.verdict == verdict
    assert result.adopted == (verdict in ("gain", "meets-limits"))


def test_noise_alone_is_seldom_called_a_gain():
    noise = np.random.default_rng(0).normal(100, 5, (100, 2, DEFAULT_ROUNDS))
    results = [judge(reruns("start", a) + reruns("winner", b), True) for a, b in noise]
    assert sum(result.adopted for result in results) <= 5


def test_runs_from_a_node_that_died_do_not_count():
    class Dying(LocalNode):
        count = 0

        def wait(self, timeout=None):
            self.count += 1
            node = "first" if self.count <= 3 else "second"
            return [Done(d.key, d.value, node, d.seconds) for d in super().wait()]

    def evaluate(config, site):
        return Evaluation(config["x"])

    result = confirm(evaluate, {"x": 1}, {"x": 2}, Dying(), maximize=True, rounds=3)
    assert [run.node for run in result.runs] == ["second"] * 6
    assert all({run.side for run in result.runs[i : i + 2]} == {"start", "winner"} for i in (0, 2))


def served(load, **parameters):
    target = {"command": ["server"], "port": 1}
    return Job(target=target, load={"command": load}, parameters=parameters)


@pytest.mark.parametrize(
    ("load", "own", "heaviest"),
    [
        ("ab -n 900 -c8 http://h/", 8, "ab -c 32 -n 900 http://h/"),
        ("wrk -t4 --connections=8 http://h/", 8, "wrk -c 64 -t4 http://h/"),
        ("nice redis-benchmark --csv get x", 50, "nice redis-benchmark -c 200 --csv get x"),
        ("memcaslap -T 2 -s {host}:{port}", 16, "memcaslap -c 64 -T 2 -s {host}:{port}"),
        ("memtier_benchmark -t 2 -c 5", 10, "memtier_benchmark -c 20 -t 2"),
        ("ycsb run redis -threads 4 -s", 4, "ycsb run redis -s -threads 16"),
    ],
)
def test_each_generator_is_given_more_connections(load, own, heaviest):
    jobs = rising_load(served(load)).jobs
    assert own in jobs
    assert " ".join(jobs[max(jobs)].load.command) == heaviest


def test_another_load_is_raised_by_a_named_parameter():
    job = served("./load {clients}", clients=4, size=[1, 2])
    assert "--load-parameter" in rising_load(job)
    assert "--load-parameter" in rising_load(served("ab -c {clients} http://h/", clients=1))
    heaviest = rising_load(job, "clients").jobs[16]
    assert heaviest.command(heaviest.load.command) == ["./load", "16"]
    with pytest.raises(BadInput, match="not searched"):
        rising_load(job, "size")


def test_a_load_without_latency_gets_one_by_littles_law():
    def evaluator(job):
        return lambda config, site: Evaluation(1000, {"throughput": 1000})

    curve = measure_curve(rising_load(served("memcaslap")), evaluator, {"start": {}}, LocalNode())
    assert all(p.derived and p.latency == {"mean": p.level / 1000} for p in curve.points)
