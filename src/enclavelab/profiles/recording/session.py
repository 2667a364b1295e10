"""The link between this process and the interposer in a target."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from enclavelab import _native
from enclavelab.core.errors import EnclavelabError
from enclavelab.core.programs import interposer_path
from enclavelab.jobs import Job, Launch
from enclavelab.profiles.recording.failures import cannot_begin, check_machine, explain


def under_interposer(job: Job, launch: Launch, fd: int, check: Callable[[], None]) -> Launch:
    """`launch`, with the target loaded by the interposer. `fd` is the memory that they share."""

    def failure() -> Exception | None:
        try:
            check()
        except _native.RecordingError as error:
            return error
        return launch.abort() if launch.abort else None

    check_machine()
    prefix = [*launch.prefix, str(interposer_path()), str(fd), str(job.executable())]
    return replace(launch, prefix=prefix, pass_fds=[*launch.pass_fds, fd], abort=failure)


@contextmanager
def explained(job: Job, check: Callable[[], None]) -> Iterator[None]:
    """Give the interposer's reason, if it has one, for a job that fails."""
    try:
        try:
            yield
        except EnclavelabError:
            check()  # a target that the interposer gave up on looks like one that merely exited
            raise
    except _native.RecordingError as error:
        raise explain(error, job) from None


@contextmanager
def recording(
    job: Job, launch: Launch, limit: int, stacks: bool = True
) -> Iterator[tuple[Launch, _native.Recorder]]:
    """Yield how to launch `job` so that it is recorded, and what collects the records."""
    with tempfile.TemporaryFile() as spool:
        try:
            recorder = _native.Recorder(spool.fileno(), limit)
        except OSError as error:
            raise cannot_begin(error) from None
        if stacks:
            recorder.sample_stacks()
        with explained(job, recorder.check):
            yield under_interposer(job, launch, recorder.fd, recorder.check), recorder
