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


def test_sse_software_replaces_a_responder_that_is_held_for_good():
    """The socket did not block at first, so the read that does block is taken to be quick."""
    script = """if True:
        import os, socket, threading, time
        quiet, sink = (socket.socket(type=socket.SOCK_DGRAM) for _ in "ab")
        quiet.bind(("127.0.0.1", 0)), sink.bind(("127.0.0.1", 0))
        def reader():
            quiet.setblocking(False)
            quiet.sendto(b"x", quiet.getsockname())
            time.sleep(0.01)
            quiet.recv(1)
            quiet.setblocking(True)
            quiet.recv(1)
        threading.Thread(target=reader, daemon=True).start()
        time.sleep(0.1)
        address = sink.getsockname()
        sink.setblocking(False)
        for _ in range(1000):
            sink.sendto(b"x", address)
        os._exit(0)
    """
    done = emulate(quick("sse-software"), sys.executable, "-IS", "-c", script)
    assert done.totals.counts["delegated"] > 300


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
