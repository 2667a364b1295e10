"""Advice for real servers."""

import os

import pytest
from rich.cells import cell_len

import servers
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import PricedServer
from enclavelab.predict.advice import advise
from enclavelab.predict.advice.candidates import needs
from enclavelab.predict.advice.explaining import reconciled
from enclavelab.predict.advice.replayer import replayer_for
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.workers import working
from enclavelab.runtimes.registry import runtime_for
from screens import screen_of
from stored import stored
from support import find_free_port, need


@pytest.fixture(scope="module")
def memcached() -> Profile:
    return stored("memcached")


@pytest.fixture(scope="module")
def redis() -> Profile:
    return stored("redis")


def rates(advice, calling) -> dict[int, float]:
    curve = next(curve for curve in advice.curves if curve.calling == calling)
    return {point.threads: point.throughput for point in curve.points}


@pytest.mark.parametrize(("request_ns", "exits_lead_by"), [(10_000, 6), (20_000, 5)])
def test_memcached_on_skylake_has_the_published_shape(memcached, request_ns, exits_lead_by):
    # The recording host's speed is taken out: a request costs the server `request_ns` natively,
    # and the client as much. The shape has to hold for a fast processor and a slow one. The
    # paper's exits led from 5 threads, where on the fast one the two modes are nearly level.
    native = PricedServer(memcached, resolve_settings(), native=True)
    run = memcached.run.model_copy(update={"load_cpu_seconds": native.bill.native_ns / 1e9})
    speed = native.bill.native_ns / native.window.requests / request_ns
    settings = resolve_settings(platform="skylake", cores=4, smt=2, cpu_speed=speed)
    advice = advise(memcached.model_copy(update={"run": run}), settings, load_threads=4)

    exits, exitless = rates(advice, "exit"), rates(advice, "exitless")
    assert all(exitless[threads] > exits[threads] for threads in (1, 2))
    assert all(exits[threads] > exitless[threads] for threads in range(exits_lead_by, 9))
    assert 0.75 < max(exitless.values()) / max(exits.values()) < 1.33
    [crossover] = advice.crossovers
    assert crossover.ahead == "exit"
    assert 3 <= crossover.threads <= exits_lead_by
    assert advice.best_secure.calling == "exit"
    assert advice.best_secure.threads >= 4
    assert advice.bound == "call"
    assert [point.threads for point in advice.curves[0].points if not point.extrapolated] == [4]
    screen = [line.plain for line in screen_of(advice)]
    assert screen[0].startswith("Verdict")
    assert screen[screen.index("", screen.index("") + 4) + 1].startswith("Best")
    assert max(cell_len(line) for line in screen if "enclavelab check " not in line) <= 80


def test_local_clients_take_cores_from_the_server(memcached):
    settings = resolve_settings(platform="skylake", cores=2)
    apart, local = (advise(memcached, settings, load_threads=count) for count in (0, 2))
    assert local.best.throughput < 0.9 * apart.best.throughput


def test_a_single_threaded_server_is_not_told_to_add_threads(redis):
    advice = advise(redis, resolve_settings(cores=4))
    assert advice.scaling == "hypothetical"
    assert {choice.threads for choice in advice.choices} == {1}
    assert rates(advice, "exit")[4] > rates(advice, "exit")[1]
    assert (advice.best.calling, advice.best.secure) == ("exitless", False)
    assert advice.best.manifest["sgx.insecure__rpc_thread_num"] == advice.best.responders
    assert advice.best_secure.calling == "exit"
    screen = " ".join(line.plain for line in screen_of(advice))
    assert "only if it can" in screen
    assert "insecure" in screen
    assert "not measured on SGX" in screen


def test_a_mode_that_the_runtime_lacks_is_shown_but_not_chosen(redis):
    advice = advise(redis, resolve_settings(platform="skylake", calling="sse-software", cores=2))
    assert [curve.calling for curve in advice.curves if not curve.available] == ["sse-software"]
    assert {choice.calling for choice in advice.choices} == {"exit", "exitless"}
    assert "research" in advice.notes[0]


@pytest.mark.parametrize("runtime", ["gramine", "scone", "sdk-port"])
def test_the_table_holds_each_choice_and_none_can_hang(memcached, runtime):
    advice = advise(memcached, resolve_settings(runtime=runtime, cores=4))
    for choice in advice.choices:
        assert rates(advice, choice.calling)[choice.threads] == choice.throughput
        assert "hangs" not in (choice.caveat or "")


def test_findings_and_sweeps_agree_with_the_rest_under_local_clients(redis):
    advice = advise(redis, resolve_settings(platform="skylake", cores=2, smt=1), load_threads=4)
    here = next(point for point in advice.platforms if point.platform == "skylake")
    assert here.slowdown == pytest.approx(advice.prediction.slowdown.estimate)
    exits = next(choice for choice in advice.choices if choice.calling == "exit")
    offered = advise(redis, resolve_settings(cores=4)).findings
    [finding] = [each for each in offered if "exitless" in each.options]
    corrected = reconciled(finding, exits, advice.settings)
    assert (corrected.options, corrected.gain) == ([], None)
    assert "exitless" not in corrected.fix
    assert "pipeline" in corrected.fix


def test_a_servers_threads_parameter_is_recorded_and_noise_changes_nothing():
    server = [need("memcached", "memcached"), "-l", "{host}", "-p", "{port}", "-u", "nobody"]
    load = [need("memcaslap", "libmemcached-tools"), "-s", "{host}:{port}", "-c", "16"]
    many = os.cpu_count() + 1
    job = Job(
        target={"command": [*server, "-t", "{threads}"], "port": find_free_port()},
        load={"command": [*load, "-x", "4000"]},
        parameters={"threads": [many, 1]},
    )
    # A VM has one calling mode, so the threads are all that there is to choose.
    advice = advise(job, resolve_settings(platform="sev-snp", cores=2))
    assert (advice.scaling, advice.recorded_threads) == ("recorded", many)
    assert list(rates(advice, "exit")) == [1, many]
    assert any("took turns" in warning for warning in advice.warnings)
    [given] = [each for each in advice.choices if (each.calling, each.threads) == ("exit", many)]
    assert advice.best == given or not given.too_close_to_call


def test_a_shared_pricing_leaves_the_given_modes_bill_alone(redis):
    settings = resolve_settings(calling="exitless", cores=4)
    alone = PricedServer(redis, settings).bill
    assert advise(redis, settings).prediction.enclave.startup_seconds == alone.startup_ns / 1e9


@pytest.mark.parametrize("name", ["redis", "memcached"])
def test_exitless_calls_are_priced_with_the_responders_that_configure_writes(name):
    profile, settings = stored(name), resolve_settings(calling="exitless", cores=2)
    runtime, server = runtime_for(settings), PricedServer(profile, settings)
    written = runtime.settings_of(runtime.keys(settings, [profile]))["responders"]
    assert server.peak() == server.peak(with_values(settings, responders=written))


def test_each_worker_process_is_an_enclave(public_path, tmp_path):
    profile = record(servers.nginx(public_path, find_free_port()), tmp_path / "nginx.profile")
    settings = resolve_settings(cores=8, overrides={"edmm": False})
    advice = advise(profile, settings)
    assert advice.workers == "process"
    assert advice.best.enclaves == advice.best.threads + 1
    assert any(line.plain.startswith("Processes") for line in screen_of(advice))
    with working() as workers:
        few, many = (
            needs(replayer_for(profile, settings, workers, 0), settings, n) for n in (0, 30)
        )
    assert many.memory_bytes == (few.enclaves + 30) * many.enclave_bytes
    assert many.added_startup_seconds > few.added_startup_seconds


def test_the_screen_gives_a_key_once_and_no_finding_that_the_keys_resolve(redis):
    advice = advise(redis, resolve_settings(cores=16))
    screen = "\n".join(map(str, screen_of(advice)))
    assert advice.best != advice.best_secure
    assert screen.count("sgx.max_threads") == 1
    assert "without sgx.insecure__rpc_thread_num" in screen
    assert "thread-slots" not in screen
    assert "\n       1  " in screen
