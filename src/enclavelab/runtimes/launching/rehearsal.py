"""Recording a job once, to learn what its configuration needs."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import enclavelab
from enclavelab.core.cache import cached
from enclavelab.jobs import Job, Launch, Progress
from enclavelab.jobs.commands import files_for
from enclavelab.jobs.root import Root
from enclavelab.processes.copies.copy import holder, in_place
from enclavelab.profiles import Profile, open_profile
from enclavelab.profiles.recording import record
from enclavelab.profiles.summary import FileUse, is_kernel_path
from enclavelab.runtimes.processors import usable

# A shell changes these from one command to the next.
_VOLATILE = ("_", "OLDPWD", "SHLVL")


def rehearse(job: Job, launch: Launch, progress: Progress) -> Profile:
    """The job's profile, from a run on a copy of its files.

    It is recorded again once the job changes, or a file that it read, or which files there are.
    """
    is_fresh, root = False, job.root()

    def make(folder: Path) -> list[Path | str]:
        nonlocal is_fresh
        is_fresh = True
        quiet = replace(launch, output="capture", on_copy=False)
        with files_for(job, replace(quiet, on_copy=True)):
            profile = record(job, folder / "job.profile", launch=quiet, progress=progress)
            made = {use.path for use in _files(profile) if _was_made(use, root)}
        (folder / "made").write_text(json.dumps(sorted(made)))
        (folder / "found").write_text(_surroundings(job, profile))
        used = [
            use.path
            for use in _files(profile)
            # A working directory is listed too, and is not marked as a directory.
            if not root.isdir(use.path) and use.path not in made
            if use.bytes_read or use.mapped or not use.written
        ]
        if root.is_image:  # Its own files go with its digest.
            return [
                root.host(path) for path in (str(job.executable()), *used) if root.volume_of(path)
            ]
        return [job.executable(), *used]

    load = job.load
    recipe: list[object] = [
        enclavelab.__version__,
        # Not the parameters themselves: a setting or a key changes nothing in a native run.
        job.command(),
        repr(job.image_use()),
        in_place(),
        launch.offline,
        [job.target.host, job.target.port],
        load and [job.command(words) for words in (load.prepare, load.command) if words],
        load and [job.cwd(load), {name: job.expand(text) for name, text in load.env.items()}],
        job.cwd(),
        job.executable(),
        {name: value for name, value in job.environment().items() if name not in _VOLATILE},
        len(usable(launch.target_cpus)),
    ]
    # A profile has the target's real arguments, and CI systems save and share the cache.
    home = _until_exit().name if job.argument_secrets() else "rehearsals"
    while True:
        folder = cached(home, recipe, make)
        profile = open_profile(folder / "job.profile")
        if is_fresh or (now := _surroundings(job, profile)) == (folder / "found").read_text():
            return profile
        recipe.append(now)


@cache
def _until_exit() -> TemporaryDirectory[str]:
    """Its path is absolute, so `cached` puts nothing below the cache for it."""
    return TemporaryDirectory(prefix="enclavelab-rehearsals-", ignore_cleanup_errors=True)


def made_files(profile: Profile) -> list[str]:
    """What a rehearsal only read, but was made during it: by the load, or under another name."""
    return list(map(os.path.normpath, json.loads(profile.path.with_name("made").read_text())))


def _was_made(use: FileUse, root: Root) -> bool:
    """It must be asked while the copy is still there."""
    path = root.host(use.path)
    in_copy = f"/proc/{holder.get() or 'self'}/root{path}"
    if not use.found or use.written or use.writable or use.directory or os.path.isdir(in_copy):
        return False
    if root.is_image and not root.volume_of(use.path):
        return False  # A load cannot reach the image's layer.
    if not os.path.exists(path):
        return True
    try:
        ours, theirs = os.stat(path), os.stat(in_copy)
    except OSError:
        return False
    return (ours.st_size, ours.st_mtime_ns) != (theirs.st_size, theirs.st_mtime_ns)


def _files(profile: Profile) -> list[FileUse]:
    return [u for u in profile.files if os.path.isabs(u.path) and not is_kernel_path(u.path)]


def _surroundings(job: Job, profile: Profile) -> str:
    """A digest of the input, of which paths exist, and of what the opened folders list."""
    facts: list[object] = []
    root = profile.root
    for use in _files(profile):
        facts.append([root.isdir(use.path), root.lexists(use.path)])
        with suppress(OSError):
            facts.append(use.directory and use.opened and sorted(root.listdir(use.path)))
    digest = hashlib.sha256(json.dumps(facts).encode())
    if (stdin := job.stdin()) and stdin.is_file():
        with suppress(OSError), stdin.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def can_stand_for(recorded: Job, job: Job) -> bool:
    """Whether the two, which differ in their parameters, are one program with the same files."""
    if (recorded.executable(), recorded.cwd()) != (job.executable(), job.cwd()):
        return False
    if recorded.image_use() != job.image_use():
        return False
    changed = (p for name, p in job.parameters.items() if p.text != recorded.parameters[name].text)
    names_file = any(
        word and job.root().exists(job.cwd() / word) for p in changed for word in p.words
    )
    return not names_file and recorded.build_folder() == job.build_folder()


def as_profile_of(job: Job, recorded: Job, profile: Profile) -> Profile:
    """The profile of `recorded`, with the arguments, variables and templates of `job`."""
    ours = job.files()
    moved = {str(path): str(ours[name]) for name, path in recorded.files().items()}
    files = [replace(use, path=moved.get(use.path, use.path)) for use in profile.files]
    started = {"command": job.command(), "environment_names": sorted(job.environment())}
    run = profile.run.model_copy(update=started)
    return profile.model_copy(update={"files": files, "run": run})
