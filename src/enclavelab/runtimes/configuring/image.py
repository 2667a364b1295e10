"""What a program needs in a file system image, as Occlum and SGX-LKL run from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from enclavelab.core.errors import BadInput
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import is_kernel_path

# It indexes the host's libraries, not the image's.
_LOADER_CACHE = "/etc/ld.so.cache"


@dataclass(frozen=True)
class Image:
    files: list[str]
    """Those that the program found there, and that are still there."""
    folders: list[str]
    glibc: bool = False


def image_of(profiles: Sequence[Profile]) -> Image:
    files, folders = set(), set()
    for profile in profiles:
        files.add(os.path.normpath(profile.run.executable))
        folders.add(profile.run.cwd)
        for use in profile.files:
            path = os.path.normpath(use.path)
            if not os.path.isabs(path) or is_kernel_path(path):
                continue
            if use.created:
                folders.add(os.path.dirname(path))
            # A database is opened with O_CREAT even when it is there.
            if not use.found or (use.created and not (use.bytes_read or use.mapped)):
                continue
            if "\ufffd" in path and not os.path.lexists(path):  # in place of the recorded bytes
                raise BadInput(
                    f"The name of {path} is not UTF-8, so it cannot be copied into an image.",
                    "Rename it, and record again.",
                )
            if os.path.isdir(path):
                folders.add(path)
            elif os.path.isfile(path) and os.access(path, os.R_OK):
                files.add(path)
    # The program makes these itself, and may fail if they are there.
    made = {use.path for profile in profiles for use in profile.files if use.created}
    kept = (
        folder
        for folder in folders - made - {"/"}
        if made.isdisjoint(map(str, PurePosixPath(folder).parents))
    )
    return Image(sorted(files - {_LOADER_CACHE}), sorted(kept), uses_glibc(profiles))


def uses_glibc(profiles: Sequence[Profile]) -> bool:
    return any(
        use.executed and os.path.basename(use.path).startswith(("libc.so.6", "libc-2."))
        for profile in profiles
        for use in profile.files
    )
