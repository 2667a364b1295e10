"""Findings, comparisons and porting advice name the user's own line, or say nothing."""

import os
import sys

import pytest

from enclavelab.check import check
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.advice.porting import Sensitive, port_or_shim
from enclavelab.predict.comparing import compare
from enclavelab.predict.comparing.functions import function_changes
from enclavelab.predict.places import Places, starts_process, starts_thread
from enclavelab.profiles.summary import EcallUse
from enclavelab.profiles.trial import Refusal
from enclavelab.report.views.porting import porting_blocks
from enclavelab.results.stacks import MOST_FUNCTIONS, Function
from enclavelab.runtimes.refusals import findings_of
from enclavelab.runtimes.registry import runtime_named
from screens import screen_of
from stack_profiles import Calls, stacked_profile
from stored import stored
from support import ROOT

DEAR = ["ocall_ns=400us"]
THREAD, FORK = 0x3D0F00, 0x1200011


def at(function, line, syscall="write", **more):
    stack = ["main app.c:1", f"{function} app.c:{line}", f"{syscall} libc.so.6"]
    return Calls(stack, syscall, **more)


@pytest.fixture
def profile_of(tmp_path):
    names = (tmp_path / f"{number}.profile" for number in range(9))
    return lambda *calls: stacked_profile(next(names), calls)


def wheres(places):
    return [place.where for place in places]


def text_of(document):
    return " ".join(" ".join(map(str, screen_of(document))).split())


def test_small_io_names_the_small_writes_and_not_the_large(profile_of):
    profile = profile_of(at("put", 7, count=3000, every=10), at("dump", 9, count=900, bytes=4000))
    prediction = predict(profile, resolve_settings(overrides=DEAR))
    (finding,) = (each for each in prediction.findings if each.id == "small-io")
    assert wheres(finding.places) == ["put (app.c:7)"]
    assert "Where put (app.c:7)" in text_of(prediction)


def test_each_finding_has_its_own_lines_with_their_shares(profile_of, found):
    profile = profile_of(
        at("spin", 3, "sched_yield", count=3000, bytes=0),
        at("spin", 5, "sched_yield", count=1000, bytes=0),
        at("rare", 6, "sched_yield", count=10, bytes=0),
        at("stamp", 8, "getpid", bytes=0, clock_reads=3),
    )
    findings = found(profile, overrides=[*DEAR, "clock_fast_path=false"])
    yields = findings["yield-loop"].places
    assert [(each.line, round(each.share, 2)) for each in yields] == [(3, 0.75), (5, 0.25)]
    assert wheres(findings["clock-reads"].places) == ["stamp (app.c:8)"]


def test_nothing_is_named_where_a_library_alone_is_on_the_stack(profile_of, found):
    idle = Calls(["idle libomp.so", "sched_yield libc.so.6"], "sched_yield", 3000, 0)
    profile = profile_of(idle, at("main", 2, "sched_yield", count=5, bytes=0))
    assert found(profile, overrides=DEAR)["yield-loop"].places == []


def test_a_profile_without_stacks_has_findings_without_places(found):
    assert found(stored("redis"), overrides=DEAR)["small-io"].places == []


def test_a_thread_is_not_taken_for_a_fork(profile_of):
    clone = {"syscall": "clone", "count": 4, "bytes": 0}
    profile = profile_of(at("pool", 3, detail=THREAD, **clone), at("run", 5, detail=FORK, **clone))
    places = Places(profile, resolve_settings())
    assert wheres(places.of(starts_thread, by="calls")) == ["pool (app.c:3)"]
    assert wheres(places.of(starts_process, by="calls")) == ["run (app.c:5)"]


@pytest.mark.parametrize(
    ("id", "syscall", "example", "lines"),
    [
        ("syscall-fcntl", "fcntl", "", [3, 4]),
        ("fcntl-command", "fcntl", "1024", []),
        ("fcntl-command", "fsync", "1", [5]),
        ("proc-file", "openat", "/proc/vmstat", [6]),
        ("proc-file", "openat", "/proc/only-in-the-trial", []),
    ],
)
def test_a_refusal_is_placed_only_where_that_is_sure(profile_of, id, syscall, example, lines):
    profile = profile_of(
        at("lock", 3, "fcntl", count=6),
        at("flag", 4, "fcntl", count=4),
        at("sync", 5, "fsync", count=1),
        at("probe", 6, "openat", count=1, path="/proc/vmstat"),
        at("load", 7, "openat", count=9, path="/data/x"),
    )
    refusal = Refusal(id, syscall, 22, 1, example, 1, False, examples=(example,) * bool(example))
    runtime = runtime_named("gramine")
    (finding,) = findings_of(runtime, [refusal], "error")
    placed = Places(profile, resolve_settings()).placed(runtime, finding, [refusal])
    assert [place.line for place in placed.places] == lines


def test_check_names_the_line_that_is_refused_and_the_one_that_shares_memory(tmp_path):
    lines = ["import mmap, os", "memory = mmap.mmap(-1, 4096)", "os.fork() or os._exit(0)"]
    (tmp_path / "app.py").write_text("\n".join([*lines, "os.wait()", "os.memfd_create('x')"]))
    command = [sys.executable, "-S", "app.py"]
    job = Job(target={"command": command, "cwd": str(tmp_path), "stdin": os.devnull})

    def lines_in(runtime):
        findings = check(job, runtime=runtime, confirm=False).findings
        return {each.id: [place.line for place in each.places] for each in findings}

    assert lines_in("gramine") == {"shared-memory": [2], "unsupported-syscall": [5]}
    assert lines_in("occlum")["fork"] == [3]


def test_the_example_is_told_its_query(recorded, found):
    script = ROOT / "examples/orders.py"
    place = found(recorded(sys.executable, script, 50_000))["encrypted-file-io"].places[0]
    assert "database.execute(query" in script.read_text().splitlines()[place.line - 1]


def test_compare_follows_a_function_whose_line_moved(profile_of):
    before = predict(profile_of(at("save", 7), at("log", 20)))
    after = predict(profile_of(at("save", 9, count=3000), at("log", 25), at("new", 30)))
    difference = compare(before, after)
    save, new = difference.results[0].functions
    assert (save.where, new.where, new.before) == ("save (app.c:9)", "new (app.c:30)", 0)
    assert save.after == pytest.approx(3 * save.before, rel=0.02)
    assert "By function save (app.c:9)" in text_of(difference)
    assert "No function changed" in text_of(compare(after, after))

    old = compare(predict(stored("redis")), after)
    assert old.results[0].functions is None
    assert "The first has no stacks" in text_of(old)


def function(seconds, error=0, name="f", module="app"):
    figures = {"added_cpu_seconds": seconds, "error_seconds": error, "share": 1}
    return Function(name=name, module=module, cause="", event="", **figures)


@pytest.mark.parametrize(
    ("before", "after", "works", "chance", "growths"),
    [
        ([function(1, 0.3)], [function(2, 0.3)], (1, 1), 1.2, []),
        ([function(1, 0.1)], [function(2, 0.1)], (1, 1), 1.2, [1]),
        ([function(1)], [function(3, module="app2")], (1, 1), 1.2, [2]),
        ([function(1)], [function(1.1)], (1, 1), 1.2, []),
        ([function(1, 0.3)], [function(1.1, 0.3)], (1, 1), None, [0.1]),
        ([function(1)], [function(2)], (10, 20), 1.2, []),
        ([function(1, name="app+0x10")], [function(1, name="app+0x90")], (1, 1), 1.2, []),
    ],
)
def test_chance_is_not_called_a_change(before, after, works, chance, growths):
    changes = function_changes(before, after, works, chance)
    assert [each.growth for each in changes] == pytest.approx(growths)


def test_a_function_that_fell_off_a_full_list_is_not_called_gone():
    rest = [function(1, name=str(number)) for number in range(MOST_FUNCTIONS - 1)]
    assert not function_changes([function(1.5), *rest], [*rest, function(1, name="g")], (1, 1), 1.2)


def test_a_port_names_the_ocalls_below_its_ecalls(profile_of):
    inside = Calls(["main app.c:1", "seal vault.c:4", "audit vault.c:30", "write libc.so.6"])
    profile, settings = profile_of(inside, at("serve", 8, count=3000)), resolve_settings()

    def answer(profile):
        return port_or_shim(profile, settings, predict(profile, settings), Sensitive(share=0.2))

    assert wheres(answer(profile).ocall_places) == ["serve (app.c:8)", "audit (vault.c:30)"]
    ecall = EcallUse(symbol="seal", path=1, calls=10, cpu_ns=10**6, syscalls=1000)
    whole = profile.whole.model_copy(update={"ecalls": [ecall]})
    ported = answer(profile.model_copy(update={"whole": whole}))
    assert wheres(ported.ocall_places) == ["audit (vault.c:30)"]
    assert "would make them in audit (vault.c:30)" in str(porting_blocks(ported, settings))
