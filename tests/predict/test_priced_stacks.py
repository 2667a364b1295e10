"""Pricing a profile's stacks. The profiles are synthetic, so every share is known."""

import random

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.stacks import priced_stacks, summing
from enclavelab.profiles import replay
from enclavelab.results.prediction import Prediction
from stack_profiles import RELEASED, Calls, stacked_profile

WRITE = ["fwrite libc.so.6", "write libc.so.6"]
THREE = [
    Calls(["main app.c:3", "large app.c:10", *WRITE], count=4000, every=20),
    Calls(["main app.c:3", "large app.c:11", *WRITE], count=2000, every=100),
    Calls(["main app.c:4", "medium app.c:20", *WRITE], count=3000, every=10),
    Calls(["main app.c:5", "small app.c:30", *WRITE], count=1000),
]
TARGETS = [
    {},
    {"platform": "skylake", "calling": "exitless"},
    {"runtime": "occlum"},
    {"platform": "sev-snp"},
    {"platform": "tdx"},
]


def assert_adds_up(prediction):
    stacks = prediction.stacks
    for cause, seconds in prediction.added_cpu_seconds.items():
        carried = sum(stack.added_cpu_seconds.get(cause, 0) for stack in stacks.stacks)
        assert carried + stacks.without_stack.get(cause, 0) == pytest.approx(seconds, abs=1e-12)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_one_profile_gives_the_own_functions_on_every_target(tmp_path, target):
    prediction = predict(stacked_profile(tmp_path / "p", THREE), resolve_settings(**target))
    functions = prediction.functions
    assert [each.where for each in functions] == [
        "large (app.c:10)",
        "medium (app.c:20)",
        "small (app.c:30)",
    ]
    seconds = [each.added_cpu_seconds for each in functions]
    assert [each / sum(seconds) for each in seconds] == pytest.approx([0.6, 0.3, 0.1], abs=0.005)
    assert {(each.module, each.event, each.own) for each in functions} == {("app", "write", True)}
    assert functions[0].error_seconds > functions[2].error_seconds == 0
    assert_adds_up(prediction)
    assert Prediction.model_validate_json(prediction.model_dump_json()).stacks == prediction.stacks


def test_stacks_change_no_total_and_carry_only_what_calls_add(tmp_path):
    profile = stacked_profile(tmp_path / "p", THREE)
    prediction = predict(profile)
    without = predict(profile.model_copy(update={"stacks_at": None}))
    assert without.added_cpu_seconds == prediction.added_cpu_seconds
    assert without.slowdown == prediction.slowdown
    assert prediction.functions[0].cause == "transitions"
    assert "interrupts" in prediction.stacks.without_stack
    assert prediction.stacks.without_stack.keys() <= {"interrupts", "store_bypass"}
    polling = predict(profile, resolve_settings(calling="exitless"))
    assert polling.stacks.without_stack["polling"] > 0


def test_a_guests_wake_ups_belong_to_the_calls_that_sleep(tmp_path):
    naps = [
        Calls([f"{name} app.c:1"], "nanosleep", count, bytes=0, every=5, sleeps=True)
        for name, count in [("often", 300), ("seldom", 100)]
    ]
    prediction = predict(stacked_profile(tmp_path / "p", naps), resolve_settings(platform="tdx"))
    often, seldom = prediction.functions
    assert (often.name, often.cause) == ("often", "timers")
    assert often.added_cpu_seconds == pytest.approx(3 * seldom.added_cpu_seconds)
    assert "timers" not in prediction.stacks.without_stack


def test_places_by_syscall_file_cause_and_ocalls(tmp_path):
    calls = [
        Calls(["log app.py:5", "emit /usr/lib/python3/logging.py:9"], path="/data/log", count=300),
        Calls(["save app.py:7", *WRITE], path="/data/db", count=100, bytes=3000, every=10),
        Calls(["who app.py:9"], "getpid", count=5000, bytes=0, every=50, clock_reads=2),
        Calls(["flush libz.so.1", *WRITE], count=50),
        Calls([], count=7),
    ]
    priced = priced_stacks(stacked_profile(tmp_path / "p", calls), resolve_settings())

    def found(**query):
        return [(place.where, place.calls) for place in priced.places(**query)]

    own = [("log (app.py:5)", 300), ("save (app.py:7)", 100)]
    assert found(syscalls=["write"], by="calls") == [*own, ("flush (libz.so.1)", 50)]
    assert found(syscalls=["write"], by="calls", own_only=True) == own
    assert found(path="/data/db", by="calls") == own[1:]
    assert found(where=lambda use: use.bytes == 4096, by="calls") == own[1:]
    assert found(cause="transitions", syscalls=["write"])[0] == ("flush (libz.so.1)", 50)
    assert found(syscalls=["clock read"], by="calls") == [("who (app.py:9)", 10_000)]
    assert found(syscalls=["getpid"], by="ocalls") == found(cause="paging") == []
    (place,) = priced.places(where=lambda use: use.kind == "tcp", by="ocalls")
    assert (place.own, place.ocalls, place.share) == (False, 50, 1)


@pytest.mark.parametrize("seed", range(3))
def test_very_many_stacks_are_bounded_and_still_add_up(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(summing, "MOST_STACKS", 40)
    chance = random.Random(seed)
    calls = [
        Calls(
            [f"f{chance.randrange(4)} app.c:1" for _ in range(chance.choice([1, 3, 6, 6, 200]))],
            chance.choice(["write", "read", "getpid"]),
            count=chance.randrange(1, 40),
            every=chance.choice([1, 3]),
        )
        for _ in range(150)
    ]
    profile = stacked_profile(tmp_path / "p", calls)
    prediction = predict(profile)
    stacks = prediction.stacks.stacks
    assert 20 < len(stacks) <= 40
    assert max(len(stack.frames) for stack in stacks) <= 129
    assert "transitions" not in prediction.stacks.without_stack
    assert sum(each.share for each in prediction.functions) <= 1 + 1e-9
    assert_adds_up(prediction)

    monkeypatch.setattr(replay, "_FOLDED_EVENTS", 0)
    seconds = [each.added_cpu_seconds for each in prediction.functions]
    folded = predict(profile)  # Its bill differs a little, since it takes calls out of order.
    assert "transitions" not in folded.stacks.without_stack
    assert [each.added_cpu_seconds for each in folded.functions] == pytest.approx(seconds, rel=0.05)


def test_code_without_a_name_is_shown_by_its_offset(tmp_path):
    stack = [{"module": "/opt/libfoo.so", "address": 0x1A2B, "language": "cobol"}]
    prediction = predict(stacked_profile(tmp_path / "p", [Calls(stack)], notes=["Add a flag."]))
    assert prediction.functions[0].where == "libfoo.so+0x1a2b"
    assert prediction.stacks.notes == ["Add a flag."]


@pytest.mark.parametrize(
    "damage",
    [
        lambda table, samples: table["frames"].pop(),
        lambda table, samples: table["stacks"].pop(),
        lambda table, samples: table.update(frames=7),
        lambda table, samples: samples.pop(),
        lambda table, samples: samples.extend([10**9, 0, 256, 0]),
        lambda table, samples: samples.extend([0, 0, 0, 0]),
        lambda table, samples: samples.extend([0, 0, 256, 3, 9, 1]),
    ],
)
def test_damaged_stacks_are_a_clear_error(tmp_path, damage):
    profile = stacked_profile(tmp_path / "p", [Calls(["main app.c:1"], count=5)], change=damage)
    with pytest.raises(BadInput, match=r"it is damaged \(.*stack"):
        predict(profile)


def test_a_profile_of_format_1_predicts_with_no_stacks():
    prediction = predict(RELEASED / "redis.profile")
    assert (prediction.functions, prediction.stacks) == ([], None)
    assert any("no stacks" in each for each in prediction.left_out)
