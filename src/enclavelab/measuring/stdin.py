"""Giving every run of a batch job the same input."""

import os
import select
import stat

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job


def with_repeatable_input(job: Job) -> Job:
    """Our own input would be used up by the first run. A file is opened afresh for each one."""
    if job.target.port is not None or job.target.stdin is not None:
        return job
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        mode = 0
    if stat.S_ISFIFO(mode) and _has_data():
        raise BadInput(
            "Standard input is a pipe, which only the first run could read.",
            "Save it to a file, and end the command line with '< FILE'.",
        )
    path = "/dev/stdin" if stat.S_ISREG(mode) else os.devnull
    return job.model_copy(update={"target": job.target.model_copy(update={"stdin": path})})


def _has_data() -> bool:
    poller = select.poll()
    poller.register(0, select.POLLIN)
    return any(events & select.POLLIN for _, events in poller.poll(0))
