"""What a server needs for a rate and a p99, and figures on one screen that must agree."""

import sys

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.platforms import resolve_settings
from enclavelab.predict import PricedServer, predict
from enclavelab.predict.advice import advise
from enclavelab.predict.advice.goal import Goal
from enclavelab.predict.advice.replayer import replayer_for
from enclavelab.predict.latency_range import SPEED_DOUBT
from enclavelab.profiles.recording import record
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.workers import working
from enclavelab.report.views import view_of
from enclavelab.results import read_result, write_result
from enclavelab.runtimes.judging import Judgement
from screens import screen_of
from stored import stored
from support import find_free_port

# Its master has a thread that serves nothing, as gunicorn's can.
SERVER = """
import os, socket, sys, threading, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
def serve(client):
    while client.recv(64):
        sum(range(3000))
        client.send(b"ok")
    client.close()
while sys.argv[2] == "each":
    client = listener.accept()[0]
    if not os.fork():
        serve(client)
        os._exit(0)
    client.close()
for _ in range(4):
    if not os.fork():
        while True:
            serve(listener.accept()[0])
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
time.sleep(60)
"""
LOAD = """
import socket, sys
clients = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(4)]
for _ in range(500):
    for client in clients:
        client.send(b"get")
    for client in clients:
        client.recv(64)
"""


def forking(folder, when, server=SERVER, load=LOAD):
    python = [sys.executable, "-S", "-c"]
    job = Job(
        target={"command": [*python, server, "{port}", when], "port": find_free_port()},
        load={"command": [*python, load, "{port}"]},
    )
    return record(job, folder / "server.profile")


@pytest.fixture(scope="module")
def prefork(tmp_path_factory):
    return forking(tmp_path_factory.mktemp("prefork"), "before")


@pytest.fixture(scope="module")
def redis():
    return stored("redis")


@pytest.fixture(scope="module")
def sized(redis):
    return advise(redis, resolve_settings(cores=2), rate=2e6, p99_seconds=0.5)


def text_of(result) -> str:
    return " ".join(" ".join(line.plain for line in screen_of(result)).split())


def test_one_thread_scales_by_replicas_and_no_fewer_would_do(sized, redis):
    capacity = sized.capacity
    native, need, high = (side.need for side in (capacity.native, capacity.enclave, capacity.high))
    assert native.replicas < need.replicas <= high.replicas
    assert {native.workers, need.workers, high.workers} == {1}
    assert (need.enclaves, native.enclaves, native.epc_bytes) == (need.replicas, 0, None)
    assert native.used_bytes < need.used_bytes < need.epc_bytes <= need.memory_bytes
    assert 2e6 / (need.replicas - 1) > 0.8 * sized.prediction.server.enclave_throughput * 0.98
    settings = with_values(sized.settings, cores=need.cores // need.replicas)
    assert PricedServer(redis, settings).at_rate(2e6 / need.replicas).p99_seconds <= 0.5
    assert capacity.calling == "exit"


def test_it_follows_the_verdict_and_is_on_the_page_and_in_the_json(sized, tmp_path):
    screen = [line.plain for line in screen_of(sized)]
    assert screen[screen.index("", screen.index("") + 4) + 1].startswith("Capacity")
    page = view_of(sized).in_full("predicted")
    high, estimate = (side.need.replicas for side in (sized.capacity.high, sized.capacity.enclave))
    assert high >= SPEED_DOUBT * (estimate - 1)
    assert page.conclusion.index(f" {high} replicas") < page.conclusion.index(f" {estimate} repl")
    assert (page.figures[0].label, page.blocks[3].name) == ("Replicas", "capacity")
    write_result(sized, tmp_path / "advice.json")
    assert read_result(tmp_path / "advice.json").capacity == sized.capacity


def test_a_p99_alone_gives_the_rate_of_one_replica(sized, redis):
    limit = 1.5 * sized.capacity.enclave.idle_p99_seconds
    capacity = advise(redis, resolve_settings(cores=2), p99_seconds=limit).capacity
    need = capacity.enclave.need
    assert need.replicas == 1
    assert need.p99_seconds <= limit
    assert need.rate < capacity.native.need.rate


def test_a_p99_below_an_idle_replicas_is_said_to_be_out_of_reach(redis):
    advice = advise(redis, resolve_settings(cores=2), rate=1000, p99_seconds=1e-7)
    assert advice.capacity.enclave.need is advice.capacity.high.need is None
    assert "No number of replicas meets" in text_of(advice)


def test_worker_processes_are_enclaves_whose_memory_and_epc_add_up(prefork):
    settings = resolve_settings(cores=4, smt=1, epc="92M", overrides={"edmm": False})
    advice = advise(prefork, settings, rate=1e6)
    need = advice.capacity.enclave.need
    assert prefork.sizing.peak_processes == 5
    assert (advice.workers, advice.best.threads, advice.best.enclaves) == ("process", 4, 5)
    assert (need.workers, need.enclaves) == (4, 5 * need.replicas)
    assert need.memory_bytes == need.replicas * advice.best_secure.memory_bytes
    used = sum(process.working_set_bytes for process in prefork.processes)
    assert need.epc_bytes > need.used_bytes == need.replicas * used
    assert need.machines == need.replicas
    screen = text_of(advice)
    assert "4 connections limit" in screen
    assert "alive at once" not in screen
    assert "run time" not in screen


def test_a_process_for_each_connection_is_no_count_to_choose(tmp_path):
    # It polls its one connection, as PostgreSQL does, and the load first makes one more.
    server = SERVER.replace("while client.recv", "while select([client], [], []) and client.recv")
    server = "from select import select" + server
    first = 'one = socket.create_connection(("127.0.0.1", int(sys.argv[1])))\none.send(b"up")\n'
    load = LOAD.replace("clients = ", f"{first}one.recv(64)\none.close()\nclients = ")
    profile = forking(tmp_path, "each", server, load)
    run = profile.run.model_copy(update={"load": LoadMetrics(generator="pgbench", connections=4)})
    profile = profile.model_copy(update={"run": run})
    advice = advise(profile, resolve_settings(platform="tdx", cores=8), rate=10)
    assert (advice.scaling, advice.workers, advice.recorded_threads) == ("fixed", "process", 4)
    assert advice.capacity.enclave.need.workers == advice.best.threads == 4
    assert "a process for each connection" in text_of(advice)


def test_added_workers_are_not_held_back_by_the_recorded_connections():
    memcached = stored("memcached")
    load = memcached.run.load.model_copy(update={"connections": 16})
    few = memcached.model_copy(update={"run": memcached.run.model_copy(update={"load": load})})
    with working() as workers:
        replayer = replayer_for(few, resolve_settings(), workers, 0)
        native = [replayer.replay(resolve_settings(), count, native=True) for count in (4, 16)]
    assert [each.connections for each in native] == [16, 64]
    assert native[0].seconds / native[1].seconds > 3.5


def test_one_thread_gets_one_core_however_many_replicas(redis):
    capacity = advise(redis, resolve_settings(cores=2), rate=1e12).capacity
    for side in (capacity.native, capacity.enclave, capacity.high):
        assert side.need.cores == side.need.replicas


def test_forks_that_no_request_waits_for_are_told_apart_from_the_slowdown(tmp_path):
    prediction = predict(forking(tmp_path, "each"), resolve_settings(cores=8))
    forks = prediction.added_cpu_seconds["fork"]
    assert prediction.server.background_cpu_seconds == pytest.approx(forks, rel=0.1)
    assert "threads that no request waits for, mostly to start processes" in text_of(prediction)
    [fork] = [each for each in prediction.findings if each.id == "fork"]
    assert fork.gain.peak_ratio == pytest.approx(1, abs=0.05)


def test_a_servers_gain_is_in_throughput(sized):
    gains = [each.gain for each in sized.prediction.findings if each.gain and each.gain.slowdown]
    assert gains
    for gain in gains:
        assert gain.peak_ratio == pytest.approx(sized.prediction.slowdown.estimate / gain.slowdown)
    assert "peak throughput (slowdown" in text_of(sized.prediction)


def test_a_program_that_cannot_run_is_promised_nothing(redis, monkeypatch):
    monkeypatch.setattr(
        "enclavelab.predict.prediction.judge", lambda *_: Judgement("cannot-run", [])
    )
    advice = advise(redis, resolve_settings(cores=1), rate=1000)
    assert (advice.verdict, advice.capacity, advice.edmm) == ("cannot-run", None, [])
    assert {each.throughput for each in (advice.best, advice.best_secure, *advice.choices)} == {
        None
    }
    assert [curve.calling for curve in advice.curves] == [None]
    assert "Capacity" not in text_of(advice)


@pytest.mark.parametrize(
    ("rate", "p99"), [("0", None), ("-5", None), ("nan", None), (None, "20"), (None, "0ms")]
)
def test_a_goal_that_means_nothing_is_refused(rate, p99):
    with pytest.raises(BadInput, match="--rate" if rate else "--p99"):
        Goal.parse(rate, p99)


def test_a_batch_job_has_no_capacity():
    assert Goal.parse("50k", "20ms") == Goal(50_000, 0.02)
    with pytest.raises(BadInput, match="no load"):
        advise(Job(target={"command": ["true"]}), rate=100)


@pytest.mark.parametrize("rate", [5_000, 5_000_000])
def test_findings_are_judged_at_the_rate_that_a_replica_serves(rate):
    """A guest that never rests at its peak halts between requests at a lower rate."""
    profile, settings = stored("memcached"), resolve_settings(platform="tdx", cores=2)
    advice = advise(profile, settings, rate=rate)
    need = advice.capacity.high.need
    expected = predict(profile, settings, rate=rate / need.replicas)
    assert advice.prediction.findings == expected.findings
    assert advice.prediction.server.latency == expected.server.latency
    if rate == 5_000:
        (finding,) = (each for each in advice.findings if each.id == "halt-polling")
        assert finding.gain.p50_ratio < 0.95


def test_the_high_end_says_whether_the_p99_sets_its_count(sized, redis):
    assert "The high end allows for requests that take" in sized.capacity.notes[0]
    assert "p99" not in sized.capacity.notes[0]
    limit = 2 * sized.capacity.high.idle_p99_seconds
    tight = advise(redis, resolve_settings(cores=2), rate=2e6, p99_seconds=limit).capacity
    by_rate = sized.capacity.high.need.replicas
    assert tight.high.need.replicas > by_rate
    assert f"the p99 sets the count: the rate alone would need {by_rate}," in tight.notes[0]


def test_a_load_that_reconnects_to_a_server_that_writes_bytes(prefork, tmp_path):
    server = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client:
        for _ in range(20 if client.recv(64) else 0):
            client.send(b"x")
"""
    load = """
import socket, sys
for _ in range(200):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as client:
        client.send(b"get")
        client.makefile("rb").read()
"""
    profile = forking(tmp_path, "", server, load)
    advice = advise(profile, resolve_settings(cores=2), rate=1e6)
    screen = text_of(advice)
    assert "assumed to have 1 client: if it has more, set `connections`" in screen
    assert "The recording's" not in screen
    fixes = {each.id: each.fix for each in advice.prediction.findings}
    assert fixes["small-io"].startswith("It makes about 20 writes for each request")
    told = profile.run.model_copy(update={"load": LoadMetrics(connections=1)})
    for known in (profile.model_copy(update={"run": told}), prefork):
        assert "is assumed to have" not in " ".join(predict(known).warnings)
