"""A server's latency, for the recorded clients and at a rate."""

from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import PricedServer, predict
from enclavelab.predict.latency_range import disturbed
from enclavelab.profiles import open_profile
from enclavelab.report.views import view_of
from enclavelab.results import read_result
from enclavelab.runtimes.judging import Judgement
from screens import screen_of
from support import enclavelab

REDIS = Path(__file__).parents[1] / "released/format-1/redis.profile"


@pytest.fixture(scope="module")
def usual():
    return predict(REDIS)


def words(prediction) -> str:
    return " ".join(" ".join(line.plain for line in screen_of(prediction)).split())


def test_the_recorded_clients_wait_as_littles_law_says(usual):
    server = usual.server
    assert server.latency.rate is None
    native, enclave = server.latency.native, server.latency.enclave
    assert 0 < native.p50_seconds <= native.p90_seconds <= native.p99_seconds
    assert native.p50_seconds < enclave.p50_seconds
    in_server = enclave.p50_seconds * server.enclave_throughput
    assert in_server == pytest.approx(server.connections, rel=0.2)
    assert "without the network" in words(usual)


def test_the_page_draws_latency_rising_with_load(usual):
    curve = usual.server.enclave_latency_curve
    assert curve[0].p99_seconds < curve[-1].p99_seconds
    assert curve[-1].rate < usual.server.enclave_throughput
    (chart,) = (b for b in view_of(usual).blocks if getattr(b, "name", "") == "latency")
    assert len({point.series for point in chart.items}) == 4


def test_a_rate_past_one_peak_is_said_to_be_so(usual, tmp_path):
    rate = round((usual.server.native_throughput + usual.server.enclave_throughput) / 2)
    options = ["--profile", REDIS, "--rate", str(rate), "--json", "r.json"]
    done = enclavelab("predict", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    latency = read_result(tmp_path / "r.json").server.latency
    assert (latency.rate, latency.enclave) == (rate, None)
    assert latency.native.p99_seconds > 0
    assert "none (past the peak) in an enclave" in " ".join(done.stdout.split())


@pytest.mark.parametrize("share", [None, 0.01, 0.05, 0.9])
def test_the_range_holds_the_estimate_and_is_open_near_the_peak(usual, share):
    prediction = predict(REDIS, rate=share * usual.server.enclave_throughput) if share else usual
    latency = prediction.server.latency
    sides = (latency.native, latency.native_range), (latency.enclave, latency.enclave_range)
    for figures, ends in sides:
        for name, seconds in figures:
            assert getattr(ends.low, name) < seconds < getattr(ends.high, name, float("inf"))
    assert (latency.enclave_range.high is None) == (share == 0.9)
    assert ("at the high end it cannot keep up" in words(prediction)) == (share == 0.9)


@pytest.mark.parametrize("load", [0.1, 0.5, 0.8])
def test_the_allowance_for_pauses_is_what_they_do_to_a_queue(load):
    """A core that is taken away for 10 ms in every 1.25 s, under requests of 10 µs."""
    free, waits = 0.01, []
    for index in range(round(1.25 * load / 10e-6)):
        due = index * 10e-6 / load
        waits.append(max(free - due, 0))
        free = max(free, due) + 10e-6
    p99 = sorted(waits)[int(0.99 * len(waits))]
    assert disturbed(0, load) - disturbed(0, 0) == pytest.approx(p99, abs=50e-6)


def test_a_server_that_cannot_run_is_promised_no_latency(monkeypatch):
    refuse = lambda *_: Judgement("cannot-run", [])  # noqa: E731
    monkeypatch.setattr("enclavelab.predict.prediction.judge", refuse)
    prediction = predict(REDIS, rate=100)
    assert prediction.server.latency.enclave is prediction.server.latency.enclave_range is None
    assert prediction.server.enclave_latency_curve == []
    assert "p99" not in words(prediction)


def test_a_rate_for_a_batch_job_is_refused_before_it_runs(batch, tmp_path):
    for source in (batch, Job(target={"command": ["touch", str(tmp_path / "ran")]})):
        with pytest.raises(BadInput, match="batch job"):
            predict(source, rate=10)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_a_rate_must_be_above_zero(rate):
    with pytest.raises(BadInput, match="above 0"):
        predict(REDIS, rate=rate)


def test_an_operation_of_several_requests_takes_them_all():
    profile = open_profile(REDIS)

    def idle_p50(requests_each: int) -> float:
        operations = profile.run.load.operations // requests_each
        load = profile.run.load.model_copy(update={"operations": operations})
        run = profile.run.model_copy(update={"load": load, "load_cpu_seconds": 0})
        server = PricedServer(profile.model_copy(update={"run": run}), resolve_settings())
        return server.at_rate(1e-9).p50_seconds

    assert 4 < idle_p50(5) / idle_p50(1) < 7
