"""Advice for real batch jobs, and the command that prints it."""

import json
import re
import sys

import pytest

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.platforms import platform_names, resolve_settings
from enclavelab.predict import predict, replay_batch
from enclavelab.predict.advice import advise
from enclavelab.predict.advice.candidates import needs
from enclavelab.predict.advice.replayer import replayer_for
from enclavelab.predict.advice.threads_parameter import threads_parameter
from enclavelab.profiles.recording import record
from enclavelab.profiles.workers import working
from enclavelab.results import read_result
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from screens import screen_of
from stored import RECORDED_IN, stored
from support import enclavelab


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("team")


@pytest.fixture(scope="module")
def team(program, folder):
    def job(*arguments, **parameters) -> Job:
        command = [str(program("team")), *map(str, arguments)]
        return Job(target={"command": command, "cwd": str(folder)}, parameters=parameters)

    return job


@pytest.fixture(scope="module")
def calls():
    return stored("calls")


@pytest.fixture(scope="module")
def compute():
    return stored("compute")


def screen(advice) -> str:
    return " ".join(line.plain.strip() for line in screen_of(advice))


def target(folder=RECORDED_IN, **options):
    return resolve_settings(mounts={str(folder): "allowed"}, **options)


def test_a_call_bound_job_gains_from_exitless_calls_only_with_a_core_to_spare(calls):
    advice = advise(calls, target(cores=4))
    assert (advice.bound, advice.scaling, advice.too_close_to_call) == ("call", "fixed", False)
    assert (advice.best.calling, advice.best_secure.calling) == ("exitless", "exit")
    assert advice.best_secure.share_of_best.high < 1
    assert advise(calls, target(cores=1)).best.calling == "exit"


def test_the_options_give_what_was_promised(calls):
    best = advise(calls, target(cores=4)).best
    shared = ["--profile", calls.path, "--cores", 4, "--mount", f"{RECORDED_IN}=allowed"]
    again = json.loads(enclavelab("predict", *shared, *best.options, "--json", "-").stdout)
    assert again["slowdown"] == pytest.approx(best.slowdown.model_dump())


def test_a_compute_bound_job_scales_with_its_threads(compute):
    advice = advise(compute, target(cores=4))
    assert (advice.bound, advice.recorded_threads) == ("compute", 2)
    assert (advice.best.calling, advice.best.threads, advice.best.extrapolated) == ("exit", 4, True)
    one, two, _, four = (point.throughput for point in advice.curves[0].points)
    assert 1.5 < two / one < 2.05
    assert 1.3 < four / two < 2.05

    advice = advise(compute, target(cores=1, overrides={"edmm": False}))
    assert advice.best.secure
    assert advice.edmm == []


def test_modes_within_each_others_range_are_too_close_to_call(calls):
    alike = {"ocall_ns": "1us", "handover_ns": "1us", "refill_ns": "0ns"}
    advice = advise(calls, target(cores=4, overrides=alike))
    assert advice.too_close_to_call
    assert "too close to call" in screen(advice)


def test_a_threads_parameter_is_recorded_at_each_value(team, folder):
    job = team("{threads}", 3000, 100, 0, threads={"min": 1, "max": 3, "default": 2})
    # The calls, which are counted, cost far more than any time that was recorded.
    advice = advise(job, target(folder, cores=4, overrides={"ocall_ns": "1ms"}))
    assert (advice.scaling, advice.threads_parameter) == ("recorded", "threads")
    points = advice.curves[1].points
    assert [(point.threads, point.extrapolated) for point in points] == [
        (n, False) for n in (1, 2, 3)
    ]
    assert points[2].throughput > points[0].throughput
    assert advice.prediction.command[1] == "2"


@pytest.mark.parametrize(("idle_poll_ns", "more_are_faster"), [(0, False), ("1000s", True)])
def test_a_guests_threads_pay_to_wake_each_other(idle_poll_ns, more_are_faster):
    guest = resolve_settings(platform="tdx", cores=16, overrides={"idle_poll_ns": idle_poll_ns})
    with working() as workers:
        replayer = replayer_for(stored("barriers"), guest, workers, 0)
        few, many = (replayer.replay(guest, threads).seconds for threads in (4, 16))
    assert (many < few) == more_are_faster


def test_many_values_are_thinned_and_bad_ones_named(team):
    name, counts = threads_parameter(team("{io_threads}", io_threads={"min": 1, "max": 64}))
    assert (name, counts[:3], counts[-1], len(counts)) == ("io_threads", [1, 2, 3], 64, 8)
    assert threads_parameter(team("unused", threads=[1, 2])) is None
    with pytest.raises(BadInput, match="cannot have the value 0"):
        threads_parameter(team("{threads}", threads=[0, 2]))


def test_paging_ends_once_the_epc_holds_the_working_set(team, folder):
    profile = record(team(1, 100, 20_000, 160), folder / "memory.profile")
    settings = target(folder, platform="skylake")
    advice = advise(profile, settings)
    assert advice.bound == "paging"
    slowdowns = [point.slowdown for point in advice.epc]
    assert slowdowns == sorted(slowdowns, reverse=True)
    assert advice.epc[-1].epc_faults == 0
    for point in advice.platforms:
        there = target(folder, platform=point.platform, cores=4, smt=2)
        assert point.slowdown == pytest.approx(predict(profile, there).slowdown.estimate)
    assert len(advice.platforms) == len(platform_names())


@pytest.mark.parametrize(
    ("options", "modes"),
    [
        ({"platform": "sev-snp"}, {"exit"}),
        ({"runtime": "scone"}, {"exit", "mn"}),
        ({"runtime": "sdk-port"}, {"exit", "switchless"}),
    ],
)
def test_each_runtime_is_offered_its_own_modes(compute, options, modes):
    advice = advise(compute, resolve_settings(cores=4, **options))
    assert {choice.calling for choice in advice.choices} == modes
    sdk_keys = {"HeapMaxSize", "StackMaxSize", "TCSNum"}
    assert set(advice.best.manifest) <= sdk_keys
    assert ("HeapMaxSize" in advice.best.manifest) == ("switchless" in modes)
    assert screen_of(advice)


def test_the_command_writes_a_document_that_reads_back(calls, tmp_path):
    asked = ["--sensitive-bytes", "1M", "--sensitive-share", "5%", "--ecall-rate", "1000"]
    done = enclavelab("advise", "--profile", calls.path, *asked, "--json", tmp_path / "a.json")
    assert done.returncode == 0
    assert "Port or shim?" in done.stdout
    advice = read_result(tmp_path / "a.json")
    assert (advice.kind, advice.basis) == ("advice", "predicted")
    assert advice.port_or_shim


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"load_threads": -1}, "cannot be -1"),
        ({"load_threads": 2}, "has no load"),
        ({"ecalls": ["crc32"]}, "finished profile"),
    ],
)
def test_contradictions_are_named(calls, options, message):
    with pytest.raises(BadInput, match=message):
        advise(calls, **options)


def test_a_choice_with_more_threads_gets_slots_and_an_enclave_for_them(compute):
    advice = advise(compute, target(cores=4, overrides={"edmm": False}))
    assert advice.best.manifest["sgx.max_threads"] >= advice.best.threads + 4
    assert f'sgx.enclave_size = "{advice.best.manifest["sgx.enclave_size"]}"' in screen(advice)
    with working() as workers:
        settings = advice.settings
        few, many = (
            needs(replayer_for(compute, settings, workers, 0), settings, n) for n in (0, 30)
        )
    assert many.thread_slots >= 33 + 3
    assert many.enclave_bytes >= few.enclave_bytes


def test_a_gain_that_start_up_dwarfs_does_not_buy_an_insecure_mode(team, folder):
    advice = advise(record(team(1, 300, 100, 0), folder / "brief.profile"), target(folder, cores=4))
    assert advice.best.secure
    assert "start-up" in screen(advice)
    assert "slower" not in screen(advice).partition("Basis")[0]


def test_no_replay_is_made_twice(calls, monkeypatch):
    made = []

    def counted(profile, settings, *, native, progress):
        made.append((native, frozenset(settings.table().items())))
        return replay_batch(profile, settings, native=native, progress=progress)

    monkeypatch.setattr("enclavelab.profiles.replays.replay_batch", counted)
    advise(calls, target(cores=4))
    assert len(made) == len(set(made)) > 8


def test_a_vm_has_no_calling_mode_and_an_impossible_smt_is_named(compute):
    text = screen(advise(compute, resolve_settings(platform="sev-snp", cores=2, smt=8)))
    assert "exit" not in text
    assert "--smt is 8" in text


def test_ecalls_are_recorded_and_one_never_called_is_refused_after_one_run(tmp_path):
    script = "open('runs', 'a').write('{threads}')"
    target = {"command": [sys.executable, "-c", script], "cwd": str(tmp_path)}
    with pytest.raises(BadInput, match="strfry"):
        advise(Job(target=target, parameters={"threads": [1, 2, 3]}), ecalls=["strfry"])
    assert (tmp_path / "runs").read_text() == "1"

    script = "import ctypes; [ctypes.CDLL(None).strfry(bytes(8)) for _ in range(50)]"
    asked = ["--ecall", "strfry", "--sensitive-bytes", "1M"]
    done = enclavelab("advise", *asked, "--", sys.executable, "-c", script)
    assert done.returncode == 0, done.stderr
    assert "Port or shim?" in done.stdout
    assert "strfry" in done.stdout


def test_a_manifest_decides_the_job_as_given_and_what_it_turns_on_stays(calls, tmp_path):
    manifest, result = tmp_path / "app.manifest.template", tmp_path / "advice.json"
    manifest.write_text(
        'libos.entrypoint = "/app"\nsgx.edmm_enable = true\n'
        "sgx.insecure__rpc_thread_num = {{ responders }}\n"
    )
    words = ["--profile", calls.path, "--manifest", manifest, "-D", "responders=3", "--cores", 4]

    def result_of(command):
        assert run([command, *map(str, words), "--json", str(result)]) == 0
        return read_result(result)

    prediction, advice = result_of("predict"), result_of("advise")
    assert advice.prediction == prediction
    assert prediction.calling == "exitless"
    assert {(c.calling, c.responders, c.edmm) for c in advice.choices} == {
        ("exit", None, True),
        ("exitless", 3, True),
    }
    assert len(advice.platforms) == len(platform_names())
    assert all(choice.manifest["sgx.use_exinfo"] for choice in advice.choices)
    assert advice.best_secure.manifest["sgx.insecure__rpc_thread_num"] == 0


def test_a_key_that_only_a_real_runtime_reads_is_warned_of(team):
    job = team(1, 100, 100, 0, slots={"key": "sgx.max_threads", "min": 8, "max": 16, "default": 8})
    assert "Only a real runtime reads sgx.max_threads" in screen(advise(job))


@pytest.mark.parametrize("platform", ["ice-lake", "coffee-lake"])
def test_configure_writes_each_choices_keys_when_given_its_options(team, platform, tmp_path):
    compute = record(team(2, 200, 100_000, 0), tmp_path / "compute.profile")
    asked = ["--profile", str(compute.path), "--platform", platform, "--cores", "2"]
    advice = advise(compute, resolve_settings(platform=platform, cores=2))
    recorded = [choice for choice in advice.choices if not choice.extrapolated]
    assert {choice.calling for choice in recorded} == {"exit", "exitless"}
    for index, choice in enumerate(recorded):
        folder = tmp_path / str(index)
        assert run(["configure", "gramine", *asked, *choice.options, "-o", str(folder)]) == 0
        written = read_manifest(folder / "app.manifest.template")
        assert "sgx.max_threads" in choice.manifest
        assert {key: written.written(key) for key in choice.manifest} == choice.manifest


@pytest.mark.parametrize("overrides", [{"edmm": False}, {"edmm": False, "enclave_bytes": "64M"}])
def test_no_finding_gives_a_key_another_value_than_the_best_choice(compute, overrides):
    advice = advise(compute, target(cores=8, overrides=overrides))
    assert "thread-slots" in [finding.id for finding in advice.prediction.findings]
    assert "sgx.max_threads" in advice.best.manifest
    assert not [finding.id for finding in advice.findings if finding.breaks]
    fixes = " ".join(each.fix for each in advice.findings if "a further step" not in each.fix)
    given = re.findall(r'([\w.]+) = ("\w+"|\w+)', fixes)
    for key, value in given:
        assert advice.best.manifest.get(key, json.loads(value)) == json.loads(value)
