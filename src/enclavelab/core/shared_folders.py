"""Folders that belong to no one program."""

import os
import re
import stat
from typing import Protocol

_SHARED = re.compile(
    r"/(etc|home(/[^/]+)?|media|mnt|opt|root|run(/user/\d+)?|srv|tmp|usr(/local)?(/share)?)?"
    r"|/var(/(cache|lib|local|log|opt|run|spool|tmp))?|(/usr)?/(s?bin|lib|lib64)(/[^/]*-linux-\w+)?"
)


class _Root(Protocol):
    is_image: bool

    def realpath(self, path: str) -> str: ...

    def host(self, path: str) -> str: ...


def is_shared(folder: str, root: _Root | None = None) -> bool:
    """Whether many programs keep files there, as in /tmp, /var/lib or a home folder."""
    if root and root.is_image:
        real, home, place = root.realpath(folder), None, root.host(folder)
    else:
        real = place = os.path.realpath(folder)
        home = os.path.realpath(os.path.expanduser("~"))
    if _SHARED.fullmatch(real) or real == home:
        return True
    return os.path.isdir(place) and bool(os.stat(place).st_mode & stat.S_ISVTX)
