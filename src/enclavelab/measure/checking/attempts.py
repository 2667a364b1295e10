"""The runs of one check, each on a throw-away copy and within a limit, and how each went."""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Launch, Progress, run_job
from enclavelab.jobs.inputs import positions_kept
from enclavelab.processes.copies.copy import in_place
from enclavelab.profiles.trial import Refusal, try_job
from enclavelab.runtimes.backend import Backend
from enclavelab.runtimes.configured import Configured

ON_A_COPY = Launch(output="capture", on_copy=True)
# A run hangs if it takes this many times as long as the native one, and at least these seconds.
_TRIAL_LIMIT, _REAL_LIMIT = (10, 10.0), (50, 60.0)


@dataclass(frozen=True)
class Attempt:
    failure: str = ""
    """A sentence on how the job failed, if it did. It may quote output, so it is never stored."""
    output: str = ""
    refusals: Sequence[Refusal] = ()
    complains: bool = False
    """It prints the error of a refusal, in a line that it does not print natively."""
    printed: bytes = b""
    """A digest of its standard output, if it succeeded."""


def digesting(launch: Launch) -> tuple[Launch, Callable[[], bytes]]:
    """For one run. The function then gives a digest of its standard output."""
    digest = hashlib.sha256()
    return replace(launch, watch_output=digest.update), digest.digest


@dataclass
class Attempts:
    job: Job
    rules: str
    configured: Configured
    native_seconds: float
    progress: Progress
    recorded: bytes = b""
    """A digest of the standard output of the run that was recorded."""
    refusals: list[Refusal] = field(default_factory=list)
    """Those of all the trials so far."""

    def trial(self, waived: Collection[str] = (), mocked: Collection[str] = ()) -> Attempt:
        configured, job = self.configured, self._limited(*_TRIAL_LIMIT)
        if configured.command:
            job = job.starting(configured.command)
        launch, printed = digesting(ON_A_COPY)
        with positions_kept():
            tried = try_job(
                job,
                self.rules,
                configured.files,
                waived=waived,
                mocked={**configured.mocked, **dict.fromkeys(mocked, 0)},
                launch=replace(launch, env=configured.env, unset=configured.unset),
            )
        self.refusals += tried.refusals
        if tried.failure:
            output = tried.failure.server_output or tried.output
            return Attempt(tried.failure.cause, output, tried.refusals)
        ended = self._ended(tried.output, tried.raw_output)
        return replace(ended, refusals=tried.refusals, printed=printed())

    def real(self, backend: Backend) -> Attempt:
        """Raises BadInput if the backend cannot take the job."""
        job = self._limited(*_REAL_LIMIT, self.job.target.ready_timeout)
        with positions_kept():
            backend.build(job, self.progress)
        try:
            with positions_kept(), backend.session(job) as session:
                launch, printed = digesting(replace(session.launch, on_copy=True))
                outcome = run_job(job, launch)
        except JobFailed as error:
            return Attempt(error.cause, error.output)
        return replace(self._ended(outcome.output, outcome.raw_output), printed=printed())

    def prints_otherwise(self, attempt: Attempt) -> bool:
        """Whether a batch job's standard output changed, though it is the same in native runs.

        On the real files there is no second native run, so any difference counts.
        """
        if self.job.load or attempt.printed == self.recorded:
            return False
        return in_place() or self._native[1] == self.recorded

    def fell_silent(self, attempt: Attempt) -> bool:
        """Whether a batch job printed nothing, though it prints something natively."""
        return not (self.job.load or attempt.output.strip()) and bool(self._native[0].strip())

    def _ended(self, output: str, whole: str) -> Attempt:
        """Many programs print an error and exit with 0. If it replaces a result, they failed."""
        errors = {os.strerror(each.errno).lower() for each in self.refusals if each.errno}
        lines = (whole or output).splitlines()
        with_error = (line for line in lines if any(error in line.lower() for error in errors))
        if in_place():
            return Attempt("", output, complains=any(with_error))
        complains = any(_plain(line) not in self._native_lines for line in with_error)
        if complains and not self.job.load and self._native_lines - set(map(_plain, lines)):
            failure = f"{self.job.name} exited with 0, but printed errors in place of its results."
            return Attempt(failure, output)
        return Attempt("", output, complains=complains)

    @cached_property
    def _native_lines(self) -> set[str]:
        return set(map(_plain, self._native[0].splitlines()))

    @cached_property
    def _native(self) -> tuple[str, bytes]:
        """The last output of a second native run, and a digest of its standard output."""
        launch, printed = digesting(ON_A_COPY)
        with positions_kept():
            outcome = run_job(self.job, launch)
        return outcome.raw_output or outcome.output, printed()

    def _limited(self, times: float, least: float, to_start: float = 0) -> Job:
        job, limit = self.job, max(round(times * self.native_seconds), least)
        limits = {"timeout": min(job.target.timeout or limit, limit)}
        limits["ready_timeout"] = max(limit, to_start)
        load = job.load and job.load.model_copy(update={"timeout": min(job.load.timeout, limit)})
        return job.model_copy(update={"target": job.target.model_copy(update=limits), "load": load})


def _plain(line: str) -> str:
    """Without the figures that differ from run to run."""
    return re.sub(r"[\d.]+|\s+", "", line)
