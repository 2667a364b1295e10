"""Telling the user what the emulator is waiting out, and stopping before that takes hours.

A cost cannot be added up afterwards in place of waiting: whatever runs meanwhile, such as the
parent's other children or a server's clients, must find it in the way.
"""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.core.units import counted, format_seconds
from enclavelab.jobs import Job

TELL_SECONDS = 3.0
MOST_FORK_SECONDS = 60.0
MOST_SECONDS = 600.0
_MOSTLY = 10
"""Costs other than forks follow the work, so they must be this many times its user time."""
_LEAST_SHARE = 0.05
"""Of the time so far. A job that mostly sleeps stays below it, and one on a busy machine above."""
_PREDICT = "'enclavelab predict' gives the total without waiting."

_log = logging.getLogger(__name__)
_told: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Charged:
    """A cost is in here from the moment that its wait begins."""

    seconds: Mapping[str, float]
    """By cause."""
    forks: int
    user_seconds: float

    @property
    def cause(self) -> str:
        return max(self.seconds, key=lambda cause: self.seconds[cause])

    @property
    def total(self) -> float:
        return sum(self.seconds.values())

    def __str__(self) -> str:
        seconds = self.seconds[self.cause]
        if self.cause != "fork" or not self.forks:
            return (
                f"{format_seconds(self.total)} of emulated costs so far, mostly "
                f"{self.cause.replace('_', ' ')}, for {format_seconds(self.user_seconds)} of the "
                "program's own user time"
            )
        each = seconds / self.forks
        return (
            f"an enclave for each new process: {format_seconds(seconds)} (emulated) for "
            f"{counted(self.forks, 'fork')} so far, or {format_seconds(100 * each)} for 100"
        )


def tell(job: Job, topic: str, message: str) -> None:
    """Once for each program and topic, however often it is run."""
    if (job.name, topic) not in _told:
        _told.add((job.name, topic))
        _log.warning("%s", message)


class Patience:
    """Watches one run."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._began = time.monotonic()

    def exhausted(self, charged: Charged) -> BadInput | None:
        """Why the run should stop, if it should. A long wait is announced first."""
        job, elapsed = self._job, time.monotonic() - self._began
        forking = charged.cause == "fork"
        own_seconds = charged.user_seconds * (1 if forking else _MOSTLY)
        mostly = charged.total > max(own_seconds, elapsed * _LEAST_SHARE)
        if charged.total < TELL_SECONDS or not mostly:
            return None
        # A server's run is bounded by its load, and a job with a timeout by that.
        bounded = job.target.port is not None or job.target.timeout is not None
        most = MOST_FORK_SECONDS if forking else MOST_SECONDS
        if not bounded and charged.total > most:
            return too_long(job, charged, "To wait all the same, give a --timeout that is longer.")
        end = "" if bounded else f" It stops at {format_seconds(most)}, unless --timeout is given."
        message = f"The emulator makes {job.name} wait for {charged}.{end} {_PREDICT}"
        tell(job, "fork" if forking else "costs", message)
        return None


def too_long(job: Job, charged: Charged, to_wait: str) -> BadInput:
    cheaper = "Start fewer processes, or make each cheaper with --set edmm=1 or a smaller enclave."
    fixes = [_PREDICT, cheaper if charged.cause == "fork" else "Or give it less work.", to_wait]
    return BadInput(
        f"{job.name} was stopped, because the emulator makes it wait for {charged}.",
        " ".join(fixes),
    )
