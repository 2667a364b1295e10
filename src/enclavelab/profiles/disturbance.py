"""Whether other jobs on the machine disturbed a recording."""

from enclavelab.profiles import Profile

# The machine was busy if others took this share of the processor time that the job left.
_BUSY = 0.5
# Where that is not known: a job that takes this share of the machine, with its load, is
# preempted by itself.
_FILLS_MACHINE = 0.75
# A recording was disturbed if it lost this share of its time, and this long, to other jobs.
_DISTURBED = 0.1
_NOTICEABLE_SECONDS = 0.1


def was_crowded(profile: Profile) -> bool:
    """Whether the machine is known to have been busy."""
    return (profile.run.crowding or 0) > _BUSY


def preempted_share(profile: Profile) -> float:
    """The share of its time ready to run that the job lost to other jobs, at most."""
    return _share(profile, profile.totals.preempted_ns)


def lost_share(profile: Profile) -> float:
    """The same, with what looks like queueing for a core in its waits for storage."""
    return _share(profile, _lost_ns(profile))


def was_disturbed(profile: Profile) -> bool:
    return lost_share(profile) >= _DISTURBED and _lost_ns(profile) > _NOTICEABLE_SECONDS * 1e9


def in_words(profile: Profile) -> str:
    return (
        f"The machine was busy: the job waited for a core for {lost_share(profile):.0%} of the "
        "time that it was ready to run."
    )


def _lost_ns(profile: Profile) -> int:
    totals = profile.totals
    is_crowded = was_crowded(profile) or preempted_share(profile) >= _DISTURBED
    return totals.preempted_ns + (totals.disk_excess_ns if is_crowded else 0)


def _share(profile: Profile, lost_ns: int) -> float:
    totals, run = profile.totals, profile.run
    if run.crowding is None:
        capacity = run.seconds * run.machine.cores * (run.machine.threads_per_core or 1)
        is_busy = run.cpu_seconds + (run.load_cpu_seconds or 0) < _FILLS_MACHINE * capacity
    else:
        is_busy = was_crowded(profile)
    ready_ns = totals.user_ns + totals.kernel_ns + totals.recorder_ns + lost_ns
    return lost_ns / max(ready_ns, 1) if is_busy else 0.0
