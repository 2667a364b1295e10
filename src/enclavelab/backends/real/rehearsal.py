"""Recording a job once, to learn what its configuration needs."""

import os
from dataclasses import replace
from pathlib import Path

import enclavelab
from enclavelab.backends.real.cache import cached
from enclavelab.jobs import Job, Launch, Progress
from enclavelab.profiles import Profile, open_profile
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.recording import record

# A shell changes these from one command to the next.
_VOLATILE = ("_", "OLDPWD", "SHLVL")


def rehearse(job: Job, launch: Launch, progress: Progress) -> Profile:
    """The job's profile. It is recorded again once the job, or a file that it used, changes."""

    def make(folder: Path) -> list[Path | str]:
        quiet = replace(launch, output="capture")
        profile = record(job, folder / "job.profile", launch=quiet, progress=progress)
        used = [
            use.path
            for use in profile.files
            if os.path.isabs(use.path) and not is_kernel_path(use.path)
            # A working directory is listed too, and is not marked as a directory.
            if not os.path.isdir(use.path)
            if use.bytes_read or not use.written
        ]
        stdin = job.stdin()
        return [job.executable(), *used, *([stdin] if stdin else [])]

    recipe = [
        enclavelab.__version__,
        job.model_dump(mode="json"),
        job.cwd(),
        job.executable(),
        {name: value for name, value in job.environment().items() if name not in _VOLATILE},
        len(launch.target_cpus or os.sched_getaffinity(0)),
    ]
    return open_profile(cached("profiles", recipe, make) / "job.profile")
