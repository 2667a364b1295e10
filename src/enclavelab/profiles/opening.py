"""Opening a profile, and explaining one that cannot be read."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from enclavelab import _native
from enclavelab.core.errors import BadInput
from enclavelab.core.validation import newer_format
from enclavelab.profiles.summary import FileUse, Profile, SharedFile

_RECORD_AGAIN = "Make one with: enclavelab record -o FILE -- COMMAND"


def open_profile(path: Path | str) -> Profile:
    """Read the summary of the profile at `path`."""
    path = Path(path)
    with profile_errors(path):
        summary = json.loads(_native.profile_summary(path), object_hook=_compact)
    try:
        return Profile.model_validate(summary | {"path": path})
    except ValidationError as error:
        raise BadInput(f"Cannot read {path}: it does not describe a run.", _RECORD_AGAIN) from error


def _compact(table: dict[str, Any]) -> object:
    """Makes each file as it is read, so that their tables are never all in memory."""
    return FileUse(**table) if table.keys() == FileUse.__dataclass_fields__.keys() else table


def shared_files(profile: Profile) -> list[SharedFile]:
    """How the processes shared files. The events tell, where the summary does not."""
    if profile.shared_files is not None:
        return profile.shared_files
    if len(profile.processes) < 2:
        return []
    with profile_errors(profile.path):
        found = json.loads(_native.find_shared_files(profile.path))
    return [SharedFile.model_validate(use) for use in found]


def is_profile(path: Path | str) -> bool:
    """Whether `path` is a file that starts as a profile does."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(len(_native.PROFILE_MAGIC)) == _native.PROFILE_MAGIC


@contextmanager
def profile_errors(path: Path) -> Iterator[None]:
    """Turn a failure to read the profile at `path` into its cause and fix."""
    try:
        yield
    except _native.NewerProfileError as error:
        found, newest, release = error.args
        raise newer_format(path, found, newest, release) from error
    except _native.ProfileError as error:
        raise BadInput(f"Cannot read {path}: {error}.", _RECORD_AGAIN) from error
    except OSError as error:
        reason = str(error).partition(" (os error")[0].lower()
        raise BadInput(f"Cannot read {path}: {reason}.", "Check the path.") from error
