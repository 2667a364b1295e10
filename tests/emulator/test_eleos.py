"""Eleos's RPC threads and user-level paging act on a real run."""

import pytest

from emulation import emulate, quick

CALLS, READS = 50, 100_000


@pytest.mark.parametrize("sleep", [0, 100])
def test_rpc_threads_make_the_calls(program, sleep):
    settings = quick("rpc", "sdk-port", responders=1, rpc_sleep_us=sleep)
    done = emulate(settings, program("responders"), "writes", CALLS)
    assert done.status == 0
    # On a busy machine, a call that its responder is slow to accept is taken back.
    assert done.totals.counts["delegated"] >= CALLS / 2
    assert done.totals.peak_responders == 1


def test_blocked_threads_do_not_hold_the_one_rpc_thread(program):
    done = emulate(quick("rpc", "sdk-port", responders=1), program("responders"), "three_readers")
    assert done.status == 0


@pytest.mark.parametrize(("cache", "misses"), [("32MiB", 0.75), ("64MiB", 0.5)])
def test_the_page_cache_takes_the_place_of_epc_faults(program, cache, misses):
    paging = {"user_paging": "true", "page_cache_bytes": cache, "epc_bytes": "92MiB"}
    settings = quick("exit", "sdk-port", gcm_setup_ns="50ns", **paging)
    totals = emulate(settings, program("random_reads"), 128, READS).totals
    assert totals.counts["epc_load_backs"] == 0
    assert totals.added_cpu_seconds["paging"] / READS == pytest.approx(100e-9 * misses, rel=0.3)
