"""Mounts that could never work for a recorded program."""

from collections.abc import Mapping

from enclavelab.core.errors import BadInput
from enclavelab.profiles import Profile


def refuse_tmpfs_at_a_file(profile: Profile, mounts: Mapping[str, str]) -> None:
    """See tmpfs_lookup, in Gramine's libos/src/fs/tmpfs/fs.c. Opening the path gives EISDIR."""
    if not (paths := {path for path, kind in mounts.items() if kind == "tmpfs"}):
        return
    files = {use.path for use in profile.files if use.opened and not use.directory}
    root = profile.root
    for path in sorted(paths):
        if root.isfile(path) or (path in files and not root.isdir(path)):
            raise BadInput(
                f"{path} is a file, and a tmpfs is always a folder, so the program could not "
                "open it.",
                "Leave that --mount out, or keep temporary files in a folder of their own and "
                "mount that. A database's journal must stay on disk, to survive a crash.",
            )
