"""A recording's own variation. Its totals are set by hand, so the machine's mood plays no part."""

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict, steadiness
from enclavelab.predict.comparing import compare
from enclavelab.predict.slowdown import slowdown
from enclavelab.profiles.bill import Steadiness
from enclavelab.profiles.replays import Replays, run_replays
from enclavelab.results.prediction import Slowdown

SETTINGS = resolve_settings(overrides=["clock_fast_path=true"])


def changed(model, **fields):
    return model.model_copy(update=fields)


@pytest.fixture(scope="module")
def replayed(batch):
    return run_replays(batch, SETTINGS, lambda _: None).native


def synced(batch, replayed, *, preempted=0.0, queued=0.0, added=1.0, scale=1, crowding=None):
    """A job that computes for half a second and waits as long for the disk, but for `queued`."""
    seconds = {"user_ns": 0.5, "kernel_ns": 0, "recorder_ns": 0, "preempted_ns": preempted}
    seconds |= {"disk_ns": 0.5 + queued, "disk_excess_ns": queued}
    seconds["elapsed_ns"] = 1 + preempted + queued
    whole = changed(batch.whole, **{name: int(s * scale * 1e9) for name, s in seconds.items()})
    run = changed(batch.run, seconds=seconds["elapsed_ns"] * scale, cpu_seconds=0.5 * scale)
    run = changed(run, crowding=crowding)
    native, enclave = (changed(replayed, elapsed_ns=s * scale * 1e9) for s in (1, 1 + added))
    return changed(batch, whole=whole, run=run), Replays(native, enclave, enclave, enclave, native)


def test_a_busy_recordings_range_holds_its_waits_as_recorded(batch, replayed):
    quiet, busy = synced(batch, replayed), synced(batch, replayed, preempted=0.3, queued=3)
    narrow, wide = steadiness.rerun(*quiet), steadiness.rerun(*busy)
    assert 1.8 < narrow.low < 2 < narrow.high < 2.2
    assert wide.low < 1 + 1 / 4
    assert wide.high > narrow.high
    assert slowdown(busy[0], SETTINGS, busy[1]).low == wide.low
    assert not list(steadiness.of_recording(*quiet))
    assert "machine was busy" in next(steadiness.of_recording(*busy))


@pytest.mark.parametrize(
    ("lost", "crowding", "disturbed"),
    [("queued", 0.9, True), ("queued", 0.1, False), ("preempted", 0.1, False)],
)
def test_only_other_jobs_disturb_a_recording(batch, replayed, lost, crowding, disturbed):
    recorded = synced(batch, replayed, crowding=crowding, **{lost: 0.3})
    assert bool(list(steadiness.of_recording(*recorded))) == disturbed


def test_uneven_disk_waits_widen_the_range_upwards(batch, replayed):
    profile, replays = synced(batch, replayed)
    uneven = changed(profile, whole=changed(profile.whole, disk_excess_ns=400_000_000))
    assert steadiness.rerun(uneven, replays).high == pytest.approx(1 + 1 / 0.6)


def test_only_a_worthless_answer_is_refused(batch, replayed):
    steadiness.refuse_if_worthless(*synced(batch, replayed, preempted=1, queued=9, added=20))
    steadiness.refuse_if_worthless(*synced(batch, replayed, preempted=1, queued=9, scale=10))
    worthless = synced(batch, replayed, preempted=1, queued=9, added=20, scale=10)
    with pytest.raises(BadInput, match="machine was busy"):
        steadiness.refuse_if_worthless(*worthless)


@pytest.mark.parametrize(("unsettled", "said"), [(False, "first 512 of"), (True, "still warming")])
def test_a_warm_up_is_said(redis, replayed, unsettled, said):
    server = run_replays(redis, SETTINGS, lambda _: None).estimate
    seen = Steadiness(warm_up_requests=512, unsettled=unsettled)
    server = changed(server, window=changed(server.window, steadiness=seen))
    assert said in next(steadiness.of_recording(redis, Replays(*[server] * 4)))


@pytest.mark.parametrize(
    ("estimate", "more_calls", "verdict"),
    [(3.87, 1, "too-close"), (5.5, 1, "slower"), (3.87, 2, "slower"), (3.3, 2, "too-close")],
)
def test_another_recording_is_no_change(batch, estimate, more_calls, verdict):
    base = predict(batch, SETTINGS)

    def recorded(estimate, factor, number):
        def around(doubt):
            added = estimate - 1
            return Slowdown(estimate=estimate, low=1 + added / doubt, high=1 + added * doubt)

        counts = changed(base.counts, ocalls=1000 * factor, syscalls=number)
        return changed(base, slowdown=around(1.25), rerun=around(1.1), counts=counts)

    (pair,) = compare(recorded(3.09, 1, 1), recorded(estimate, more_calls, 2)).results
    assert pair.verdict == verdict


@pytest.mark.parametrize(
    ("estimate", "added", "verdict"),
    [(3.69, 15, "slower"), (3.69, 1, "too-close"), (2.2, 15, "too-close"), (1.5, 0.2, "faster")],
)
def test_a_change_in_the_counted_cost_decides_however_wide_the_ranges(
    batch, estimate, added, verdict
):
    base = predict(batch, SETTINGS)

    def recorded(estimate, factor, number):
        wide = Slowdown(estimate=estimate, low=1.2, high=7 - number)
        costs = {cause: seconds * factor for cause, seconds in base.added_cpu_seconds.items()}
        counts = changed(base.counts, syscalls=number)
        return changed(base, slowdown=wide, rerun=wide, counts=counts, added_cpu_seconds=costs)

    (pair,) = compare(recorded(2.04, 1, 1), recorded(estimate, added, 2)).results
    assert pair.verdict == verdict
