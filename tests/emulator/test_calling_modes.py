"""Each calling mode really works by its own rules."""

import os
import sys

import pytest

from emulation import RESPONDER_MODES, emulate, quick
from enclavelab.core.errors import BadInput
from enclavelab.core.units import parse_processors

CALLS = 300
FOR_EVER = 4_000_000_000


@pytest.fixture
def run(program):
    def run(settings, *arguments: object):
        done = emulate(settings, program("responders"), *arguments)
        assert done.status == 0, done.output
        return done

    return run


def test_exit_has_no_responders(run):
    totals = run(quick("exit"), "writes", CALLS).totals
    assert totals.counts["exits"] == totals.counts["ocalls"] >= CALLS
    assert totals.counts["delegated"] == totals.peak_responders == 0


@pytest.mark.parametrize("mode", RESPONDER_MODES)
def test_responders_make_the_calls(run, mode):
    totals = run(quick(mode, retries_before_fallback=FOR_EVER), "writes", CALLS).totals
    # On a busy machine, sse-software takes back a call that its responder is slow to accept.
    assert totals.counts["delegated"] >= (CALLS / 2 if mode == "sse-software" else CALLS)
    assert totals.peak_responders == 1


def test_sse_software_replaces_a_responder_that_is_held_for_good(tmp_path):
    """The reader's descriptor was a file, so its read of a pipe is taken to be quick."""
    script = f"""if True:
        import os, threading, time
        log = os.open({str(tmp_path / "log")!r}, os.O_WRONLY | os.O_CREAT)
        def reader():
            file = os.open({__file__!r}, os.O_RDONLY)
            os.read(file, 1)
            os.dup2(os.pipe()[0], file)
            os.read(file, 1)
        threading.Thread(target=reader, daemon=True).start()
        time.sleep(0.1)
        for _ in range(2000):
            os.write(log, b"x")
        os._exit(0)
    """
    done = emulate(quick("sse-software"), sys.executable, "-IS", "-c", script)
    assert done.totals.counts["fallbacks"] < 1500 < done.totals.counts["ocalls"]


def test_switchless_falls_back_when_its_responder_is_held(run):
    counts = run(quick("switchless", responders=1), "three_readers").totals.counts
    assert counts["exits"] >= counts["fallbacks"] > 0


@pytest.mark.parametrize("ethreads", [1, 2])
def test_mn_runs_no_more_workers_than_ethreads(run, ethreads):
    done = run(quick("mn", ethreads=ethreads), "concurrency")
    assert done.totals.peak_workers > ethreads
    assert 1 <= int(done.output.split()[0]) <= ethreads


def test_sse_software_gives_the_responder_its_own_processor(run):
    lines = run(quick("sse-software"), "affinities").output.splitlines()[:-1]
    worker, responder = (parse_processors(line.split()[-1]) for line in lines)
    assert responder == [max(os.sched_getaffinity(0))]
    assert max(worker) < responder[0]


@pytest.mark.parametrize(("mode", "knob"), [("exitless", "responders"), ("mn", "sthreads")])
def test_too_few_responders_are_refused(run, mode, knob):
    assert run(quick(mode, **{knob: 5}), "three_readers").totals.counts["delegated"] > 0
    with pytest.raises(BadInput, match="Every responder is held"):
        run(quick(mode, **{knob: 2}), "three_readers")
