"""Recording again when other jobs disturbed the first recording.

The second run works on a throw-away copy with a network of its own, and prints nothing. It replaces
the first only if it was undisturbed and did the same work, since the first may have warmed the page
cache or left a database behind. There is none for a job whose input cannot be repeated, such as a
pipe. Refusing a disturbed recording is not the default, since a CI job would then fail whenever its
neighbours were busy.
"""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from enclavelab.core.errors import BadInput, EnclavelabError, JobFailed, LimitExceeded, suggest
from enclavelab.core.files import atomic_write, is_stream, scratch_path
from enclavelab.jobs import Job, Launch, Progress
from enclavelab.jobs.inputs import can_repeat_input, with_repeatable_input
from enclavelab.jobs.launch import no_progress
from enclavelab.processes.copies.copy import in_place
from enclavelab.processes.crowding import Usage
from enclavelab.profiles import Profile, open_profile
from enclavelab.profiles.disturbance import in_words, was_disturbed
from enclavelab.profiles.recording.recorder import record

IfBusy = Literal["again", "keep", "refuse"]

# The machine is quiet if others take less than this share of it, during a look of this length.
_QUIET = 0.3
_LOOK_SECONDS = 0.2
_PATIENCE_SECONDS = 30
# Unless it would be refused, a recording is repeated only if it took between these times.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 1, 120
# The second run hangs if it takes twice as long as the first, and this much more.
_GRACE_SECONDS = 5
# Timing alone changes the syscalls of a batch job, and of an operation, by up to these factors.
_SAME_BATCH, _SAME_OPERATION = 1.1, 1.5
# Loading a program for the first time reads about this much, which costs a guest next to nothing.
_FEW_DISK_BYTES = 4 << 20


def record_steadily(
    job: Job,
    path: Path | str,
    if_busy: str = "again",
    *,
    ssbd: bool = False,
    ecalls: Sequence[str] = (),
    stacks: bool = True,
    launch: Launch | None = None,
    progress: Progress = no_progress,
    runs: int = 1,
) -> Profile:
    """`record`, and if that was disturbed and the machine is now quiet, once more on a copy.

    With "keep" there is no second run. With "refuse" each run first waits for a quiet machine,
    and LimitExceeded is raised if the profile that is left at `path` was disturbed.
    """
    if if_busy not in get_args(IfBusy):
        raise BadInput(f"--if-busy cannot be '{if_busy}'.", suggest(if_busy, get_args(IfBusy)))
    launch, insists = launch or Launch(), if_busy == "refuse"
    if insists:
        _becomes_quiet(_PATIENCE_SECONDS, progress)
    recorded = partial(record, ecalls=ecalls, stacks=stacks, progress=progress)
    started = time.monotonic()
    profile = recorded(job, path, ssbd=ssbd, launch=launch, runs=runs)
    seconds = time.monotonic() - started
    is_worthwhile = _SHORTEST_SECONDS < profile.run.seconds < _LONGEST_SECONDS
    if (
        (insists or (if_busy == "again" and is_worthwhile))
        and was_disturbed(profile)
        and not (ssbd or in_place() or _used_terminal(profile))
        and can_repeat_input(job)
        and _becomes_quiet(_PATIENCE_SECONDS if insists else 0, progress)
    ):
        progress("The machine was busy, so recording again on a copy")
        with scratch_path() as scratch:
            try:
                second = recorded(
                    with_repeatable_input(job), scratch, launch=_aside(launch, seconds)
                )
            except EnclavelabError:  # It needs the network, or cannot be repeated or copied.
                second = None
            if second and not was_disturbed(second) and _did_the_same(profile, second):
                if is_stream(Path(path)):  # which is appended to
                    os.truncate(path, 0)
                private = bool(job.argument_secrets())
                with open(scratch, "rb") as source, atomic_write(path, private=private) as output:
                    shutil.copyfileobj(source, output)
                profile = open_profile(path)
    if insists and was_disturbed(profile):
        raise LimitExceeded(
            f"{in_words(profile)} A prediction from {profile.path} is likely to be too low.",
            "Record it again when the machine is quiet.",
        )
    return profile


def _becomes_quiet(patience_seconds: float, progress: Progress) -> bool:
    deadline = time.monotonic() + patience_seconds
    while True:
        before = Usage.now()
        time.sleep(_LOOK_SECONDS)
        if (before.crowding(Usage.now()) or 0) < _QUIET:
            return True
        if time.monotonic() >= deadline:
            return False
        progress("Waiting for the machine to be quiet")


def _aside(launch: Launch, first_seconds: float) -> Launch:
    """For a run that touches neither the user's files, nor their network, nor their screen."""
    deadline = time.monotonic() + 2 * first_seconds + _GRACE_SECONDS

    def overdue() -> Exception | None:
        return JobFailed("The second run hung.") if time.monotonic() > deadline else None

    return replace(launch, output="capture", on_copy=True, offline=True, abort=overdue)


def _used_terminal(profile: Profile) -> bool:
    return any(each.path == "/dev/tty" and each.bytes_read for each in profile.files)


def _did_the_same(first: Profile, second: Profile) -> bool:
    """The first run may have left a cache or a database that changes what the second does."""

    def alike(count: Callable[[Profile], int]) -> bool:
        fewer, more = sorted(
            count(each) / ((each.run.load and each.run.load.operations) or 1)
            for each in (first, second)
        )
        return more <= fewer * (_SAME_OPERATION if first.run.load else _SAME_BATCH)

    def files(profile: Profile) -> set[tuple[str, bool, bool, bool]]:
        return {
            (each.path, each.found, each.created, each.written)
            for each in profile.files
            if not (each.created and each.removed)
            and each.path.split(os.sep)[1:2] not in (["proc"], ["sys"])
        }

    read_little = max(first.totals.missed_bytes, second.totals.missed_bytes) <= _FEW_DISK_BYTES
    return (
        alike(lambda profile: profile.totals.syscalls)
        and (read_little or alike(lambda profile: profile.totals.missed_bytes))
        and files(first) == files(second)
    )
