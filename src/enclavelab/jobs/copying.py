"""Running a job on a throw-away copy of the files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.job import Job, Load, Target
from enclavelab.jobs.launch import Launch
from enclavelab.processes.copies.copy import IN_PLACE, in_place, throwaway_copy

_LIMITS = (
    "This was an extra run, on a throw-away copy of your files. There the UNIX sockets of other "
    f"programs cannot be reached. Only if the job works by itself, set {IN_PLACE}=1, which lets "
    "extra runs change the real files."
)


@contextmanager
def files_for(job: Job, launch: Launch) -> Iterator[None]:
    """The processes that are started in this block get a copy, if the launch asks for one."""
    if not launch.on_copy or in_place():
        yield
        return
    job.build_folder(), job.files()  # These are made once and kept, so not in the copy.
    with throwaway_copy(_named(job), launch.offline):
        try:
            yield
        except JobFailed as error:
            raise JobFailed(error.cause, f"{error.fix} {_LIMITS}", error.output) from error


def _named(job: Job) -> list[str]:
    """The folders that the job starts in, and the paths in its arguments and variables."""
    programs: list[Target | Load] = [job.target, *([job.load] if job.load else [])]
    paths = []
    for program in programs:
        cwd = job.folder / job.expand(program.cwd)
        words = [*job.command(program.command)[1:], *map(job.expand, program.env.values())]
        parts = (part for word in words for part in (word, word.partition("=")[2]) if part)
        paths += [str(cwd), *(os.path.join(cwd, part) for part in parts)]
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]
