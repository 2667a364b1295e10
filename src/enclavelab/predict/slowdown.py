"""The slowdown, and how sure it is."""

from enclavelab.platforms import Settings
from enclavelab.predict.contention import contended_slowdown, contending_vcpus
from enclavelab.predict.host import high_on_any_host
from enclavelab.predict.steadiness import rerun
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Replay, cache_misses_per_ns
from enclavelab.profiles.replays import Replays
from enclavelab.results.prediction import Slowdown

# Without hardware counters, the cost of memory may be this many times more, or less.
_MEMORY_DOUBT = 1.25
# The share of the recorder's cost that may have been taken out wrongly, either way.
_RECORDER_DOUBT = 0.5
# The same code, linked and placed differently, runs this much faster or slower.
_LAYOUT_DOUBT = 1.01
# With responders, the added time also depends on how the host's scheduler places them.
SCHEDULING_DOUBT = 1.2


def slowdown(profile: Profile, settings: Settings, replays: Replays) -> Slowdown:
    """Enclave over native. Its range has every constant at one end, and is then widened."""
    if not replays.native.elapsed_ns:
        return Slowdown(estimate=1, low=1, high=1)
    estimate, low, high = (
        replay.elapsed_ns / replays.native.elapsed_ns
        for replay in (replays.estimate, replays.low, replays.high)
    )
    if cache_misses_per_ns(profile) is None:
        low -= max(low - 1, 0) * _memory_share(replays.low) * (1 - 1 / _MEMORY_DOUBT)
        high += max(high - 1, 0) * _memory_share(replays.high) * (_MEMORY_DOUBT - 1)
    # Scheduling can make a cheaper enclave the slower one.
    low, high = min(low, estimate, high), max(low, estimate, high)
    doubt = 1 + _RECORDER_DOUBT * recorder_share(profile)
    if settings.calling != "exit":
        doubt *= SCHEDULING_DOUBT
    again = rerun(profile, replays)
    again_high = high_on_any_host(again, settings, replays)
    if vcpus := contending_vcpus(profile, settings, replays.estimate):
        again_high = max(again_high, contended_slowdown(vcpus))
    return Slowdown(
        estimate=estimate,
        low=min(min(low, 1 + (low - 1) / doubt) / _LAYOUT_DOUBT, again.low),
        high=max(max(high, 1 + (high - 1) * doubt) * _LAYOUT_DOUBT, again_high),
    )


def recorder_share(profile: Profile) -> float:
    """The recorder's CPU time over the program's own."""
    totals = profile.totals
    return totals.recorder_ns / max(totals.user_ns + totals.kernel_ns, 1)


def _memory_share(replay: Replay) -> float:
    added = sum(max(ns, 0) for ns in replay.bill.added.values())
    return replay.bill.added["memory"] / added if added else 0.0
