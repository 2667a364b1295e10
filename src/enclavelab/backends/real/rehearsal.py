"""Recording a job once, to learn what its configuration needs."""

import os
from dataclasses import replace
from pathlib import Path

import enclavelab
from enclavelab.backends.processors import usable
from enclavelab.core.cache import cached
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

    load = job.load
    recipe = [
        enclavelab.__version__,
        # Not the parameters themselves: a setting or a key changes nothing in a native run.
        job.command(),
        job.stdin(),
        [job.target.host, job.target.port],
        load and [job.command(words) for words in (load.prepare, load.command) if words],
        load and [job.cwd(load), {name: job.expand(text) for name, text in load.env.items()}],
        job.cwd(),
        job.executable(),
        {name: value for name, value in job.environment().items() if name not in _VOLATILE},
        len(usable(launch.target_cpus)),
    ]
    return open_profile(cached("profiles", recipe, make) / "job.profile")


def can_stand_for(recorded: Job, job: Job) -> bool:
    """Whether the two, which differ in their parameters, are one program with the same files."""
    if (recorded.executable(), recorded.cwd()) != (job.executable(), job.cwd()):
        return False
    changed = (p for name, p in job.parameters.items() if p.text != recorded.parameters[name].text)
    names_file = any(word and os.path.exists(job.cwd() / word) for p in changed for word in p.words)
    return not names_file and recorded.build_folder() == job.build_folder()


def as_profile_of(job: Job, recorded: Job, profile: Profile) -> Profile:
    """The profile of `recorded`, with the arguments, variables and templates of `job`."""
    ours = job.files()
    moved = {str(path): str(ours[name]) for name, path in recorded.files().items()}
    files = [
        use.model_copy(update={"path": moved.get(use.path, use.path)}) for use in profile.files
    ]
    started = {"command": job.command(), "environment_names": sorted(job.environment())}
    run = profile.run.model_copy(update=started)
    return profile.model_copy(update={"files": files, "run": run})
