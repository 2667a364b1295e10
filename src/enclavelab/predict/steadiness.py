"""How much of a prediction is the chance of one recording.

Only two parts are seen in the recording: the spread of a server's time for each request, and waits
for storage that are far longer than their like. The others are allowances. A profile of format 1
has no sums for preemption or storage, so it gets neither those parts nor the warning of a busy
machine.
"""

from collections.abc import Iterator
from math import hypot, sqrt

from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_seconds
from enclavelab.profiles import Profile
from enclavelab.profiles.disturbance import lost_share, preempted_share, was_crowded, was_disturbed
from enclavelab.profiles.replays import Replays
from enclavelab.results.prediction import Slowdown

# Allowances, as shares, for how far another recording's CPU time and disk waits may differ.
_CPU_DOUBT = 0.1
_DISK_DOUBT = 0.3
# What each grows by, from a job that is never preempted to one that always is.
_CROWDED_CPU_DOUBT = 0.5
_CROWDED_DISK_DOUBT = 3.0
# A server that is not warm yet may take this many times the CPU time that it will.
_COLD_DOUBT = 2
# On a busy machine, one whose warm-up took this share of the requests may not be warm either.
_LONG_WARM_UP = 0.1
# With less preemption than this, for its CPU time, a replay keeps the waits as they were.
_UNCROWDED = 0.03
# An answer is worthless if its ends are this many times apart, and this much time is unexplained.
_WORTHLESS = 4
_WORTHLESS_SECONDS = 30


def rerun(profile: Profile, replays: Replays) -> Slowdown:
    """Where another recording's estimate may land.

    What an enclave adds is mostly counted, and so repeats. The native time beside it does not.
    """
    native_ns, window, totals = replays.native.elapsed_ns, replays.estimate.window, profile.totals
    if not native_ns:
        return Slowdown(estimate=1, low=1, high=1)
    estimate = replays.estimate.elapsed_ns / native_ns
    cpu_ns, crowding = totals.user_ns + totals.kernel_ns, preempted_share(profile)
    # A batch job's replay leaves out the waits for storage that it takes for queueing.
    whole_ns, taken_ns = float(cpu_ns + totals.disk_ns or 1), 0.0
    if not window:
        dropped_ns = totals.elapsed_ns - (replays.as_recorded or replays.native).elapsed_ns
        whole_ns = native_ns
        if totals.preempted_ns > _UNCROWDED * cpu_ns or was_crowded(profile):
            taken_ns = min(max(dropped_ns, 0), totals.disk_excess_ns)
    disk_share = min((totals.disk_ns - taken_ns) / whole_ns, 1)
    # The disk may have been that slow after all, or the rest of the excess be other jobs' doing.
    longer = 1 + taken_ns / whole_ns
    excess_share = (totals.disk_excess_ns - taken_ns) / max(totals.disk_ns - taken_ns, 1)
    shorter = whole_ns / max(whole_ns * (1 - disk_share * excess_share), 1)
    to_quartile = sqrt(1 + window.steadiness.spread) - 1 if window else 0
    cpu = hypot(_CPU_DOUBT, _CROWDED_CPU_DOUBT * crowding, to_quartile)
    disk = _DISK_DOUBT + _CROWDED_DISK_DOUBT * crowding
    doubt = 1 + hypot(cpu * min(cpu_ns / whole_ns, 1), disk * disk_share)
    # Other jobs only add to the native time, as does a server that has not had time to warm up.
    shorter = max(doubt, shorter, 1 + crowding)
    if window and (seen := window.steadiness):
        was_slow = seen.warm_up_requests > _LONG_WARM_UP * window.requests
        is_cold = seen.unsettled or (was_slow and was_disturbed(profile))
        shorter *= _COLD_DOUBT if is_cold else 1
    added = estimate - 1
    low, high = sorted([1 + added / doubt / longer, 1 + added * shorter])
    return Slowdown(estimate=estimate, low=max(low, estimate / doubt / longer), high=high)


def refuse_if_worthless(profile: Profile, replays: Replays) -> None:
    again, unexplained = rerun(profile, replays), profile.totals.disk_excess_ns / 1e9
    too_wide = again.high > _WORTHLESS * again.low
    if too_wide and unexplained > _WORTHLESS_SECONDS and was_disturbed(profile):
        raise BadInput(
            f"The machine was busy during the recording, and {format_seconds(unexplained)} of the "
            "job's waits could be for the disk or for a core. The slowdown could be anywhere "
            f"from {again.low:.2f}x to {again.high:.2f}x.",
            "Record it again when the machine is quiet.",
        )


def of_recording(profile: Profile, replays: Replays) -> Iterator[str]:
    """Warnings that the server was warming up, or the machine busy."""
    window = replays.estimate.window
    if window and window.steadiness.unsettled:
        yield (
            "The server was still warming up when the load ended, so only the last quarter of its "
            "requests is used. Once it is warm, expect a larger slowdown. Warm it up with a longer "
            "`prepare` in the job's [load]."
        )
    elif window and (skipped := window.steadiness.warm_up_requests):
        yield (
            f"The first {skipped:,} of {window.requests:,} requests are left out as warm-up. "
            "The slowdown and the peaks are from the rest."
        )
    if was_disturbed(profile):
        yield (
            "The machine was busy, so the estimate may be too low: record again. The job waited "
            f"for a core for {lost_share(profile):.0%} of the time that it was ready to run. The "
            "range allows for that, but a quiet machine gives a surer figure."
        )
