"""What a screen shows without --verbose: it is short, and hides nothing that trust rests on."""

import shlex
from functools import cache

import pytest

from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles.recording import record
from enclavelab.report.terminal import HEIGHT, WIDTH, rows
from enclavelab.report.text import gist
from enclavelab.report.views import steps
from enclavelab.report.views.next_step import Invocation
from enclavelab.results import Finding
from enclavelab.results.stacks import Stacks
from enclavelab.runtimes.judging import verdict_fields
from enclavelab.runtimes.registry import runtime_named
from screens import screen_of, short_screen_of
from stored import stored
from support import ROOT, find_free_port
from views import changed, released

STORED = ["redis", *sorted(path.stem for path in (ROOT / "tests/samples").glob("*.profile"))]
ASKED = Invocation([], "job.profile")


@cache
def predicted(name, platform="sapphire-rapids", rate=None):
    return predict(stored(name), resolve_settings(platform=platform), rate=rate)


def text_of(lines):
    return " ".join(" ".join(line.plain for line in lines).split())


@pytest.mark.parametrize("platform", ["sapphire-rapids", "coffee-lake", "tdx", "sev-snp"])
@pytest.mark.parametrize("name", STORED)
def test_a_prediction_fits_one_screen(name, platform):
    prediction = predicted(name, platform)
    lines = short_screen_of(prediction, asked=ASKED)
    assert rows(lines) <= HEIGHT
    assert all(line.cell_len <= WIDTH for line in lines[:-1])
    labels, text = (
        [line.plain.split()[0] for line in lines if line.plain[:1].strip()],
        text_of(lines),
    )
    assert labels[:3] == ["Verdict", "Slowdown", "Peak" if prediction.server else "Time"]
    assert {"Why", "More", "Next"} <= set(labels)
    assert "(range " in text
    assert "predicted, not measured on" in text
    assert lines[-1].plain.startswith("  enclavelab ")
    assert all(warning in text or gist(warning) in text for warning in prediction.warnings)
    verbose = screen_of(prediction, asked=ASKED)
    assert all(each.fix in text_of(verbose) for each in prediction.findings)
    assert all(warning in text_of(verbose) for warning in prediction.warnings)


def test_redis_with_a_rate_and_three_warnings_keeps_its_two_findings():
    prediction = predicted("redis", rate=5000)
    busy = next(each for each in predicted("compute").warnings if "busy" in each)
    warm_up = next(each for each in predicted("memcached").warnings if "warm-up" in each)
    doubted = changed(prediction, warnings=[*prediction.warnings, busy, warm_up])
    lines = short_screen_of(doubted, asked=ASKED)
    text = text_of(lines)
    assert rows(lines) <= HEIGHT
    assert text.count("Warning") == 3
    assert "the estimate may be too low" in text
    assert "Latency p99 at 5,000 a second" in text
    assert "--calling exitless (weakens security)" in text
    assert "Finding small-io" in text
    assert "Finding load-limited" in text
    assert "Latency" not in text_of(short_screen_of(predicted("redis")))


@pytest.mark.parametrize("name", STORED)
def test_the_next_step_names_only_a_finding_that_is_on_the_screen(name):
    minor = Finding(id="minor", severity="note", message="M.", fix="F.", options=["--cores", "2"])
    prediction = predicted(name)
    prediction = changed(prediction, findings=[minor, *prediction.findings], check_command=[])
    assert "minor" not in text_of(short_screen_of(prediction, asked=ASKED))
    assert "the fix for minor" in text_of(screen_of(prediction, asked=ASKED))


def test_code_without_names_is_told_how_to_get_them():
    note = "Node left no perf map, so JavaScript functions have no names. Add a flag."
    stacks = Stacks(frames=[], stacks=[], without_stack={}, samples=1, notes=[note])
    prediction = changed(predicted("redis"), stacks=stacks, functions=[])
    assert note in text_of(short_screen_of(prediction))


def test_trust_comes_before_length():
    breaking = [
        Finding(id=f"stops-{n}", severity="error", message="It stops.", fix=f"Mend {n}.")
        for n in range(8)
    ]
    losing = Finding(id="shared-memory", message="Writes go unseen. That is why.", fix="Do not.")
    doubts = [f"Doubt {n}. Its reason. Expect more." for n in range(8)]
    prediction = predicted("redis")
    findings = [*breaking, *prediction.findings, losing]
    text = text_of(short_screen_of(changed(prediction, findings=findings, warnings=doubts)))
    for n in range(8):
        assert f"stops-{n}: It stops. Fix Mend {n}." in text
        assert f"Doubt {n}. Expect more." in text
    assert "shared-memory: Writes go unseen." in text


@pytest.mark.parametrize(
    ("name", "label", "most"),
    [
        ("advice", "Port or shim?", 28),
        ("configuration", "Wrote", 24),
        ("review", "Review", 10),
        ("measurement", "Result", 30),
        ("difference", "Verdict", 24),
        ("study", "Result", 24),
        ("diagnosis", "Works", 24),
        ("calibration", "Result", 24),
        ("bench", "Result", 45),
    ],
)
def test_a_screen_opens_with_its_answer(name, label, most):
    lines = short_screen_of(released(name))
    assert lines[0].plain.startswith(label)
    assert len(lines) <= most


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("sgx", [False, True])
def test_steps_say_what_this_machine_lacks(monkeypatch, installed, sgx):
    monkeypatch.setattr(steps.shutil, "which", lambda name: installed and name)
    monkeypatch.setattr(steps, "this_sgx", lambda: type("Sgx", (), {"usable": sgx}))
    commands = [["gramine-manifest", "a", "b"], ["gramine-sgx", "app"]]
    written = changed(released("configuration"), next_commands=commands, starts_enclave=True)
    text = text_of(short_screen_of(written, here=True))
    assert ("First install Gramine" in text) != installed
    assert text.endswith("On a machine with SGX (not this one): gramine-sgx app") != sgx


def test_the_check_for_a_profile_repeats_what_ran_before_the_load(tmp_path):
    port = find_free_port()
    client = ["redis-cli", "-p", str(port)]
    job = Job(
        target={
            "command": shlex.split(f"redis-server --bind 127.0.0.1 --port {port} --save ''"),
            "port": port,
        },
        load={
            "prepare": ["env", "DB_PASSWORD=hunter2hunter2", *client, "set", "a", "b"],
            "command": shlex.split(f"redis-benchmark -p {port} -t get -n 100 --csv"),
        },
    )
    profile = record(job, tmp_path / "job.profile")
    command = verdict_fields("unsure", runtime_named("gramine"), profile)["check_command"]
    assert command[command.index("--prepare") + 1].endswith(f"redis-cli -p {port} set a b")
    assert "hunter2" not in profile.run.model_dump_json()
