"""Files that are made during each run, and so have no hash beforehand to be trusted by."""

import os
from pathlib import Path

from enclavelab.jobs import Job
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.writing.usage import holder, normal, used_paths
from enclavelab.runtimes.launching.rehearsal import made_files


def provide_for(job: Job, profile: Profile) -> tuple[Profile, list[str]]:
    """The profile with the job's own marked as written, and the paths to allow for the load's."""
    made = made_files(profile)
    written = {path for path, use in used_paths([profile]).items() if use.written}
    own = {path for path in made if not job.load or holder(path, written)}
    files = [
        use.model_copy(update={"written": True}) if normal(use.path) in own else use
        for use in profile.files
    ]
    encrypted = set(map(os.path.dirname, written))
    allowed = {
        # In an encrypted folder it needs a plain mount, and Gramine mounts only what exists.
        _nearest(Path(path)) if holder(path, encrypted) else path
        for path in made
        if path not in own
    }
    return profile.model_copy(update={"files": files}), sorted(allowed)


def _nearest(path: Path) -> str:
    return str(next(filter(os.path.exists, (path, *path.parents))))
