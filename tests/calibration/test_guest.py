"""Calibrating a confidential VM, on stand-ins for its /proc and with times that are made up."""

import random
from contextlib import nullcontext

import pytest

from enclavelab.calibration import calibrate_guest, time_plain_vm, write_platform
from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.core.guest import Guest
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.calibration import guest
from enclavelab.measure.calibration.guest import timing
from enclavelab.measure.calibration.guest.baseline import read_baseline
from enclavelab.measure.calibration.guest.fitting import PricedGuestBenchmark
from enclavelab.platforms import load_platform, resolve_settings
from machines import machine, put
from screens import screen_of

HIDDEN = {"vm_exit_ns": 3500, "vm_wake_ns": 41_000, "bounce_byte_ns": 0.7}
PLAIN_NS = 50_000


@pytest.fixture(scope="module")
def here():
    with timing.bench() as bench:
        yield bench


@pytest.fixture(scope="module")
def models(here):
    possible = (each for each in timing.BENCHMARKS if not here.obstacle(each))
    return {each.name: PricedGuestBenchmark(each, load_platform("tdx"), here) for each in possible}


@pytest.fixture
def pair(tmp_path, monkeypatch, here, models):
    """`pair()` takes both steps. The guest adds what the hidden constants do, with noise."""
    noise = random.Random(1)

    def step(root, added, speed=1):
        def times(*_):
            every = {name: PLAIN_NS + added(model) for name, model in models.items()}
            every[timing.CONTROL.name] = PLAIN_NS * speed
            return {n: [ns + noise.gauss(0, 30) for _ in range(5)] for n, ns in every.items()}

        monkeypatch.setattr(guest, "_time_here", times)
        return root

    def both(flags="hypervisor tdx_guest", speed=1, files=(), hidden=HIDDEN, base=None, **cpu):
        root = step(machine(tmp_path / "plain", flags="hypervisor"), lambda _: 0)
        time_plain_vm(root=root).write(tmp_path / "plain.json")
        root = machine(tmp_path / "guest", flags=flags, **cpu)
        for name, text in dict(files).items():
            put(root, name, text)
        step(root, lambda model: model.added_ns(hidden) if hidden else -40_000, speed)
        return calibrate_guest(tmp_path / "plain.json", root=root, base=base)

    monkeypatch.setattr(guest, "bench", lambda: nullcontext(here))
    monkeypatch.setattr(guest, "PricedGuestBenchmark", lambda each, *_: models[each.name])
    return both


def test_hidden_constants_are_recovered_and_written(pair, models, tmp_path):
    result = pair()
    write_platform(result, tmp_path / "my.toml")
    settings = resolve_settings(platform=tmp_path / "my.toml")
    shown = {"vm_wake_ns", *["vm_exit_ns"] * ("waking another vCPU" in models)}
    shown |= {"bounce_byte_ns"} if "256 KiB disk read" in models else set()
    assert result.fitted.keys() == shown
    assert {name: settings.values[name] for name in shown} == pytest.approx(
        {name: HIDDEN[name] for name in shown}, rel=0.05
    )
    assert all(abs(each.error(each.predicted_ns)) < 0.03 for each in result.timings)
    assert (result.basis, settings.technology.name) == ("hardware", "tdx")
    assert settings.platform_doubt() is None
    said = " ".join(" ".join(map(str, screen_of(result))).split())
    assert "times in a real VM against a plain VM" in said


def test_the_command_takes_both_steps(pair, models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(guest, "idle_polling", lambda _: "off")
    steps = [("plain", "--save first.json"), ("sev-snp", "--plain first.json -o my.toml")]
    for kind, words in steps:
        rounds = {timing.CONTROL.name: [PLAIN_NS] * 3} | {
            name: [PLAIN_NS + (kind != "plain") * model.added_ns(HIDDEN)] * 3
            for name, model in models.items()
        }
        monkeypatch.setattr(guest, "this_guest", lambda _, kind=kind: Guest(kind, ""))
        monkeypatch.setattr(guest, "_time_here", lambda *_, rounds=rounds: rounds)
        assert run(["calibrate", "--on", "guest", *words.split()]) == 0
    said = capsys.readouterr().out
    assert "enclavelab calibrate --on guest --plain first.json -o my.toml" in said
    assert "enclavelab predict --platform my.toml" in said
    written = load_platform("my.toml")
    assert (written.technology, written.basis) == ("sev-snp", "hardware")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"flags": "hypervisor"}, "no sign of being a TDX or SEV-SNP guest"),
        ({"flags": "tdx_host_platform"}, "no sign of being a TDX or SEV-SNP guest"),
        ({"model": 0xCF}, "differ in processor"),
        ({"kernel": "6.12.1"}, r"kernel \(6.8 there, 6.12 here\)"),
        ({"files": {"proc/cmdline": "ro idle=poll"}}, "differ in idle polling"),
        ({"speed": 1.3}, "processors differ in speed"),
        ({"base": "sev-snp"}, "not a platform of one"),
        ({"hidden": None}, "nothing to fit"),
    ],
    ids=str,
)
def test_a_pair_that_is_not_comparable_is_refused(pair, change, said):
    with pytest.raises(BadInput, match=said):
        pair(**change)


@pytest.mark.parametrize(
    ("flags", "driver", "said"),
    [
        ("", "", "not a virtual machine"),
        ("hypervisor tdx_guest", "", "a TDX guest"),
        ("hypervisor", "haltpoll", "polls when it is idle"),
    ],
)
def test_only_a_plain_vm_that_halts_is_a_baseline(tmp_path, flags, driver, said):
    put(machine(tmp_path, flags=flags), "sys/devices/system/cpu/cpuidle/current_driver", driver)
    with pytest.raises(BadInput, match=said):
        time_plain_vm(root=tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"kind": "prediction"}',
        '{"kind": "plain-vm-times", "format": 2}',
        '{"kind": "plain-vm-times", "setup": {}, "rounds_ns": {}}',
        '{"kind": "plain-vm-times", "setup": {}, "rounds_ns": {"arithmetic": [1, 0, NaN]}}',
    ],
)
def test_another_file_is_refused(tmp_path, text):
    with pytest.raises(BadInput, match=r"plain\.json"):
        read_baseline(put(tmp_path, "plain.json", text))


def test_every_benchmark_gives_a_time(here, models):
    rounds = here.time({"": open_backend("native", launch=guest._QUIET)}, 1, 0, no_progress)[""]
    assert rounds.keys() == {timing.CONTROL.name, *models}
    assert rounds["1 ms sleep"][0] >= 1e6


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--on guest", "two steps"),
        ("--on guest --save a --plain b", "two steps"),
        ("--on guest --save a -o b", "--output does not go with --save"),
        ("--on emulator --plain a", "--plain does not go with"),
        ("--on guest --plain a -o a", "holds the plain VM's times"),
    ],
)
def test_bad_options_get_their_fix(tmp_path, monkeypatch, capsys, arguments, said):
    monkeypatch.chdir(tmp_path)
    assert (run(["calibrate", *arguments.split()]), list(tmp_path.iterdir())) == (2, [])
    assert said in capsys.readouterr().err
