"""Folders that belong to no one program."""

import os
import re
import stat

_SHARED = re.compile(
    r"/(etc|home(/[^/]+)?|media|mnt|opt|root|run(/user/\d+)?|srv|tmp|usr(/local)?(/share)?)?"
    r"|/var(/(cache|lib|local|log|opt|run|spool|tmp))?|(/usr)?/(s?bin|lib|lib64)(/[^/]*-linux-\w+)?"
)


def is_shared(folder: str) -> bool:
    """Whether many programs keep files there, as in /tmp, /var/lib or a home folder."""
    real = os.path.realpath(folder)
    if _SHARED.fullmatch(real) or real == os.path.realpath(os.path.expanduser("~")):
        return True
    return os.path.isdir(real) and bool(os.stat(real).st_mode & stat.S_ISVTX)
