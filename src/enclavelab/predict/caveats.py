"""What a prediction cannot say, and what its reader should be told."""

from collections.abc import Iterator

from enclavelab import _native
from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_seconds, format_size
from enclavelab.platforms import Settings
from enclavelab.predict.breakdown import syscall_names
from enclavelab.predict.replay import Replay, cache_misses_per_ns
from enclavelab.predict.replays import Replays
from enclavelab.predict.slowdown import recorder_share
from enclavelab.profiles import Gap, Profile
from enclavelab.results import Finding

# A server is saturated when a thread, or the whole machine, is this busy.
_SATURATED = 0.8
_LARGE_RECORDER_SHARE = 0.5
# A recording is doubted if its native replay differs by this factor and by this long.
_REPLAY_MISMATCH = 1.3
_NOTICEABLE_SECONDS = 0.1
_MOST_NAMES = 3


def refuse_if_blind(profile: Profile) -> None:
    """Raise `BadInput` if the profile misses so much that any figure would mislead."""
    if any(gap.kind == "io-uring" for gap in profile.gaps):
        raise BadInput(
            "The program does I/O through io_uring, which the recorder cannot see "
            "and Gramine does not support.",
            "Turn io_uring off in the program's settings (for Node.js, UV_USE_IO_URING=0), "
            "and record again.",
        )


def load_limited(profile: Profile, replay: Replay) -> bool:
    """Whether the load, not the server, set the pace of the recording."""
    if replay.window is None:
        return False
    machine, run = profile.run.machine, profile.run
    capacity_seconds = run.seconds * machine.cores * machine.threads_per_core
    uses_machine = run.cpu_seconds >= _SATURATED * capacity_seconds
    return replay.window.busiest_share < _SATURATED and not uses_machine


def findings(profile: Profile, replay: Replay) -> list[Finding]:
    if not (replay.window and replay.window.requests and load_limited(profile, replay)):
        return []
    return [
        Finding(
            id="load-limited",
            message="The load generator limited the recording: the server's busiest thread "
            f"worked {replay.window.busiest_share:.0%} of the time, so its peak is extrapolated.",
            fix="Give the load more connections or threads, or cores of its own.",
        )
    ]


def warnings(
    profile: Profile, settings: Settings, replays: Replays, recorded_seconds: float
) -> Iterator[str]:
    yield from _gaps(profile)
    yield from profile.run.warnings
    window, bill = replays.estimate.window, replays.estimate.bill
    if window and not window.requests:
        yield (
            "The server read no request during the load, so the slowdown compares only the CPU "
            "time of its background work. Check that the load reaches it."
        )
    names = syscall_names(profile)
    missing = [
        names.get(number, str(number))
        for number, line in bill.by_syscall.items()
        if line.unsupported and _native.syscall_support(settings.runtime, number) != "fallback"
    ]
    if missing:
        yield f"{settings.runtime} lacks {_some(missing)}, so the program may not run unchanged."
    if settings.runtime != "vm" and bill.enclave_bytes < profile.sizing.peak_mapped_bytes:
        yield (
            f"The program maps {format_size(profile.sizing.peak_mapped_bytes)}, which does not "
            f"fit in an enclave of {format_size(bill.enclave_bytes)}. Raise enclave_bytes."
        )
    share = recorder_share(profile)
    if share > _LARGE_RECORDER_SHARE and profile.totals.recorder_ns > _NOTICEABLE_SECONDS * 1e9:
        yield f"Recording added {share:.0%} to the CPU time. It is taken out, and the range wider."
    if replays.as_recorded:
        shorter, longer = sorted([replays.as_recorded.seconds, recorded_seconds])
        if longer > max(shorter * _REPLAY_MISMATCH, shorter + _NOTICEABLE_SECONDS):
            yield (
                f"The recording took {format_seconds(recorded_seconds)} and its native replay "
                f"{format_seconds(replays.as_recorded.seconds)}. If the machine was busy, "
                "record again when it is quiet."
            )


def left_out(profile: Profile, settings: Settings, replay: Replay) -> Iterator[str]:
    if settings.runtime != "vm":
        if "store_bypass_share" in settings.ends:
            yield "store bypass, beyond an allowance (--ssbd measures it)"
        yield "attestation"
    if cache_misses_per_ns(profile) is None:
        yield "cache misses, beyond an estimate"
    if replay.window:
        yield "the network"
        if replay.window.serving_threads + replay.window.helper_threads > 1:
            yield "the server's own locks"
    elif profile.threads > 1:
        yield "waits that make no syscall"
    yield "other jobs on the machine"


def _gaps(profile: Profile) -> Iterator[str]:
    def path(gap: Gap) -> str:
        known = gap.path and gap.path < len(profile.files)
        return profile.files[gap.path or 0].path if known else "a child"

    children = [path(gap) for gap in profile.gaps if gap.kind == "unrecorded-child"]
    if children:
        yield (
            f"Incomplete: {_some(list(dict.fromkeys(children)))} could not be recorded (setuid, "
            "unreadable or not x86-64) and is priced as native. Expect more than this range."
        )
    for gap in profile.gaps:
        if gap.kind == "sampling-stopped":
            yield (
                "Incomplete: page sampling had to stop early, so paging and memory costs are "
                "missing after that. Expect more than this range."
            )
        elif gap.kind == "path-limit":
            yield (
                f"Incomplete: the program named more than {gap.limit or 0:,} paths, and the rest "
                "are priced as unprotected files. Expect more than this range."
            )


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
