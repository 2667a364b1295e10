"""Running a job here, with its calls answered as a runtime would answer them.

The rules are in `crates/rules`. A refusal is any answer that differs from the kernel's.
"""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from enclavelab import _native
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Job, Launch, Progress, run_job
from enclavelab.jobs.launch import no_progress
from enclavelab.profiles.opening import profile_errors
from enclavelab.profiles.recording.failures import cannot_begin
from enclavelab.profiles.recording.session import explained, under_interposer
from enclavelab.profiles.summary import Profile

MountKind = Literal["trusted", "allowed", "encrypted", "tmpfs", "unlisted", "absent"]
"""An unlisted file is mounted, so it can be seen, but it cannot be opened or created."""


@dataclass(frozen=True)
class FileRules:
    """What a configuration lets the program reach. The default hides and protects nothing."""

    kinds: Mapping[str, MountKind] = field(default_factory=lambda: {"/": "allowed"})
    """By the absolute path of a file or folder. The longest match wins, and no match is absent.

    Folders on the way to an entry exist, and so do glibc's libraries. /proc, /sys and /dev are the
    runtime's own, apart from entries below them, such as /dev/shm.
    """
    mounts: Collection[str] = ()
    """Where each mount starts. A file cannot be renamed from one to another."""
    waived: Collection[str] = ()
    """Refusals that the configuration turns off, such as 'syscall-flock' or 'eventfd-fork'."""


@dataclass(frozen=True)
class Refusal:
    """All the answers with one id. `syscall`, `errno` and `example` are those of the last."""

    id: str
    syscall: str
    errno: int
    count: int
    example: str
    """A path or an argument, or nothing."""
    order: int
    """Higher for a refusal that last happened later."""
    silent: bool
    """The call succeeds, but does something else."""
    imitated: bool = True
    """False if the job was not subjected to it, so that its success says nothing about this."""
    examples: tuple[str, ...] = ()
    """Every different example, the latest first."""


@dataclass(frozen=True)
class Tried:
    failure: JobFailed | None
    output: str
    """The last lines of the target's output, or of the load's if that is what failed."""
    refusals: list[Refusal]
    """The latest comes last."""
    raw_output: str = ""
    """More of a batch job's output, if it succeeded. Secrets are not masked in it."""


def try_job(
    job: Job,
    rules: str,
    files: FileRules,
    *,
    waived: Collection[str] = (),
    mocked: Collection[str] = (),
    launch: Launch | None = None,
    progress: Progress = no_progress,
) -> Tried:
    """Run `job` under the `rules` of a runtime. Without `launch`, it runs on a throw-away copy.

    `waived` holds the ids to leave to the kernel, or 'ID EXAMPLE' to leave only that example.
    `mocked` names syscalls that do nothing and answer 0, or maps each name to its answer.
    """
    launch = replace(launch or Launch(on_copy=True), output="capture")
    try:
        trial = _native.Trial(_plan(rules, files, waived, mocked))
    except OSError as error:
        raise cannot_begin(error) from None
    failure, whole = None, ""
    with explained(job, trial.check):
        try:
            tried = under_interposer(job, launch, trial.fd, trial.check)
            outcome = run_job(job, tried, progress)
            output, whole = outcome.output, outcome.raw_output
        except JobFailed as error:
            failure, output = error, error.output
        trial.check()
    return Tried(failure, output, _grouped(trial.refusals()), whole)


def refusals_in(
    profile: Profile, rules: str, files: FileRules, *, mocked: Collection[str] = ()
) -> list[Refusal]:
    """What the rules refuse of a recorded run. None of it is imitated.

    A profile keeps few arguments, so this misses control messages and the types of sockets, among
    others. Nor does it hold the calls that the program would fall back on.
    """
    plan = _plan(rules, files, (), mocked)
    with profile_errors(profile.path):
        found = _grouped(plan.refusals_in(profile.path))
    return [replace(refusal, imitated=False) for refusal in found]


def _plan(
    rules: str, files: FileRules, waived: Collection[str], mocked: Collection[str]
) -> _native.TrialPlan:
    answers = mocked if isinstance(mocked, Mapping) else dict.fromkeys(mocked, 0)
    try:
        return _native.TrialPlan(
            rules,
            [(os.fsencode(path), kind) for path, kind in files.kinds.items()],
            [os.fsencode(path) for path in files.mounts],
            [*waived, *files.waived],
            list(answers.items()),
        )
    except ValueError as error:
        raise BadInput(f"The job cannot be tried: {error}.", "Correct the configuration.") from None


def _grouped(found: str) -> list[Refusal]:
    by_id: dict[str, list[Refusal]] = defaultdict(list)
    for fields in sorted(json.loads(found), key=lambda fields: -fields["order"]):
        by_id[fields["id"]].append(Refusal(**fields))
    return [
        replace(
            same[0],
            count=sum(refusal.count for refusal in same),
            examples=tuple(dict.fromkeys(refusal.example for refusal in same if refusal.example)),
        )
        for same in reversed(by_id.values())
    ]
