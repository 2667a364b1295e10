"""Predictions for a recorded redis."""

import sys

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import PricedServer, predict
from enclavelab.predict.findings import load_limited
from enclavelab.predict.findings.context import Context
from stored import stored


def test_the_slowdown_is_of_peak_throughput(redis):
    prediction = predict(redis)
    server = prediction.server
    assert (prediction.operations, server.connections, server.design) == (20000, 50, "event-loop")
    ratio = server.native_throughput / server.enclave_throughput
    assert prediction.slowdown.estimate == pytest.approx(ratio)
    assert server.enclave_requests_per_poll > 40


def test_exitless_wins_with_a_spare_core_and_loses_without():
    redis = stored("redis")

    def slowdown(calling: str, cores: int) -> float:
        return predict(redis, resolve_settings(calling=calling, cores=cores)).slowdown.estimate

    assert slowdown("exitless", 2) < slowdown("exit", 2)
    assert slowdown("exitless", 1) > slowdown("exit", 1)


def test_a_load_that_counts_nothing_still_gives_a_peak(redis):
    uncounted = redis.model_copy(update={"run": redis.run.model_copy(update={"load": None})})
    prediction = predict(uncounted)
    assert prediction.operations is None
    assert prediction.server.requests == pytest.approx(20000, rel=0.01)
    assert prediction.server.connections == pytest.approx(50, abs=2)


@pytest.mark.parametrize(
    ("thread_share", "machine_share", "ids"),
    [(0.3, 0.3, ["load-limited"]), (0.95, 0.3, []), (0.3, 0.95, [])],
)
def test_the_load_set_the_pace_if_nothing_was_saturated(redis, thread_share, machine_share, ids):
    replay, run = PricedServer(redis, resolve_settings()).peak(), redis.run
    replay.window.busiest_share = thread_share
    capacity = run.seconds * run.machine.cores * run.machine.threads_per_core
    run = run.model_copy(update={"cpu_seconds": machine_share * capacity})
    found = load_limited.find(
        Context(redis.model_copy(update={"run": run}), resolve_settings(), replay, replay)
    )
    assert ([found.id] if found else []) == ids


def test_a_load_that_sends_nothing_is_refused(idle_redis):
    with pytest.raises(BadInput, match="never reached the server"):
        predict(idle_redis)


def test_a_server_that_only_sends_is_compared_by_its_cpu_time(free_port):
    server = "s = socket.create_server(at)\nwhile True: s.accept()[0].send(b'the time')"
    load = "for _ in range(20): socket.create_connection(at).recv(99)"
    start = f"import socket\nat = ('127.0.0.1', {free_port})\n"
    server, load = ([sys.executable, "-IS", "-c", start + code] for code in (server, load))
    prediction = predict(Job(target={"command": server, "port": free_port}, load={"command": load}))
    assert prediction.server is None
    assert any("read no request" in warning for warning in prediction.warnings)


def test_a_priced_server_answers_for_other_modes_and_threads(redis):
    settings = resolve_settings(cores=16)
    server = PricedServer(redis, settings)
    one, four = (server.peak(threads=count, connections=400).seconds for count in (1, 4))
    assert one / four == pytest.approx(4, rel=0.1)

    exitless = resolve_settings(cores=16, calling="exitless")
    assert server.peak(exitless).seconds == PricedServer(redis, exitless).peak().seconds

    one_core = resolve_settings(cores=1)
    assert server.peak(one_core, client_threads=1).seconds > server.peak(one_core).seconds
