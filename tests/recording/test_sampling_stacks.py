"""Which events get a stack, with what weight, and wherever their thread happens to be."""

import subprocess
from collections import Counter

import pytest

from enclavelab import _native
from enclavelab.jobs import Job, Launch, Target, run_job
from enclavelab.platforms import resolve_settings
from enclavelab.predict.stacks import priced_stacks
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import session
from enclavelab.profiles.stacks import stack_table
from images import PATH, busybox, layer, write_layout
from support import ENCLAVELAB, need


def stacks_of(profile, *events, count="calls"):
    """The estimated count of these events, by the names in their stack, innermost first."""
    priced, counts = priced_stacks(profile, resolve_settings(), whole=True), Counter()
    for use in priced.uses:
        if use.event in events:
            frames = priced.frames(use.stack)
            counts[tuple(frame.name for frame in frames if frame.own)] += getattr(use, count)
    return counts


def count_in(counts, function):
    return sum(count for names, count in counts.items() if function in names)


@pytest.mark.parametrize(("role", "event"), [("calls", "getppid"), ("clock", "clock read")])
def test_functions_that_take_turns_get_their_shares(recorded, program, role, event):
    profile = recorded(program("sampled"), role)
    counts = stacks_of(profile, event)
    shares = [count_in(counts, name) / 100_000 for name in ("five", "two", "one")]
    # The standard error is at most 0.01.
    assert shares == pytest.approx([5 / 8, 2 / 8, 1 / 8], abs=0.05)
    assert count_in(stacks_of(profile, "getpgid"), "rare") == 1


def test_page_accesses_have_the_stack_of_the_instruction(recorded, program):
    counts = stacks_of(recorded(program("sampled"), "pages"), "page access", count="samples")
    much, little = count_in(counts, "touches_much"), count_in(counts, "touches_little")
    assert much / (much + little) == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("static", [False, True])
def test_stacks_in_awkward_places(recorded, program, static):
    profile = recorded(program("sampled", static=static), "places")
    counts = stacks_of(profile, "getsid")
    for function, caller in [
        ("raw", "places"),
        ("with_buffer", "places"),
        ("in_thread", "thread_main"),
        ("in_handler", "handler"),
        ("in_coroutine", "in_coroutine"),
        ("below_a_file", "below_a_file"),
        ("in_child", "places"),
        ("after_exec", "main"),
    ]:
        found = [n for names, n in counts.items() if function in names and caller in names]
        assert found == [1], (function, counts)
    assert count_in(stacks_of(profile, "clone", "clone3"), "places") == 2
    assert count_in(stacks_of(profile, "execve"), "places") == 1
    assert count_in(stacks_of(profile, "mprotect"), "places") >= 2


def test_a_library_in_the_place_of_an_unloaded_one(recorded, program, tmp_path):
    for name in ("first", "second"):
        source = (
            f"int getsid(int); static long {name}(void) {{ return getsid(0) + 1; }}"
            f"long enter(void) {{ return {name}() + 1; }}"
        )
        command = [need("gcc", "gcc"), "-shared", "-fPIC", "-xc", "-o", f"{name}.so", "-"]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    profile = recorded(program("sampled"), "load", "./first.so", "./second.so")
    found = {names[:3]: count for names, count in stacks_of(profile, "getsid").items()}
    assert found == {("first", "enter", "load"): 1, ("second", "enter", "load"): 1}


def test_a_program_replaced_in_an_image_is_not_named_from_the_old_one(program, tmp_path):
    new, old = program("sampled", static=True), tmp_path / "old"
    subprocess.run(["objcopy", "--redefine-sym=after_exec=stale", new, old], check=True)
    command = ["/bin/sh", "-c", "cat /new > /app; /app again; /new again"]
    files = layer(busybox() | {"new": new, "app": old})
    image, path = write_layout(tmp_path / "image", [files], Cmd=command, Env=[PATH]), tmp_path / "p"
    flags = ["--if-busy", "keep", "-o", path, "--image", image]
    subprocess.run([*ENCLAVELAB, "record", *flags], check=True)
    counts = stacks_of(open_profile(path), "getsid")
    assert (count_in(counts, "after_exec"), count_in(counts, "stale"), counts.total()) == (1, 0, 2)


def test_what_is_on_a_stack_never_reaches_the_disk(program, tmp_path, monkeypatch):
    secret, spool = "correct-horse-battery-staple", tmp_path / "spool"
    monkeypatch.setattr(session.tempfile, "TemporaryFile", lambda: spool.open("w+b"))
    job = Job(target=Target(command=[str(program("sampled")), "secret"], env={"SECRET": secret}))
    with session.recording(job, Launch(), _native.MAX_SPOOL_BYTES) as (launch, recorder):
        monkeypatch.undo()
        run_job(job, launch)
        with (tmp_path / "profile").open("wb") as output:
            recorder.write(output.fileno(), None, lambda _: "{}", lambda _: None)
    table = _native.stack_table(tmp_path / "profile")
    assert '"hold"' in table
    assert secret not in table
    assert spool.stat().st_size > 100_000
    assert secret.encode() not in spool.read_bytes()


def test_stacks_can_be_turned_off(recorded, program, tmp_path):
    command = [program("sampled"), "clock"]
    flags = ["--no-stacks", "--if-busy", "keep", "-o", tmp_path / "plain"]
    subprocess.run([*ENCLAVELAB, "record", *flags, "--", *command], check=True)
    plain, sampled = open_profile(tmp_path / "plain"), recorded(*command)
    assert stack_table(plain) is None
    assert stack_table(sampled) is not None
    assert plain.totals.clock_reads == sampled.totals.clock_reads == 100_000
    assert stack_table(recorded(*command, stacks=False)) is None
