"""What must be copied in advance, since an overlay in a user namespace cannot do it on demand.

Such an overlay changes nothing whose owner or group the namespace does not map, nor anything
below a folder of that kind. And it renames no folder that was there before.
"""

import os
import stat
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from enclavelab.processes.copies.mounting import inside

# Limits on the work. What lies beyond them cannot be changed, so a program that tries is refused.
_NAMED_ENTRIES, _NAMED_BYTES = 50_000, 2 << 30
_OTHER_ENTRIES, _OTHER_BYTES = 30_000, 64 << 20
_WHOLE_ENTRIES, _WHOLE_BYTES = 2_000, 128 << 20
_SYSTEM = ("/proc", "/sys", "/dev", "/usr", "/snap", "/nix")
_REMOTE = ("autofs", "nfs", "cifs", "smb", "fuse", "9p", "ceph", "lustre", "afs")


class Survey:
    """`named` are the files and folders that the job names, which get most of the effort."""

    def __init__(self, named: Iterable[str], mounts: Mapping[str, str]) -> None:
        self.single: set[str] = set()
        """Files, and folders without their content."""
        self.whole: set[str] = set()
        """Folders with all that is in them."""
        self._mounts = mounts
        self._skipped = {*_SYSTEM, *(p for p, kind in mounts.items() if kind.startswith(_REMOTE))}
        self._owner = (os.geteuid(), os.getegid())
        self._entries = self._bytes = 0
        named = [path for path in dict.fromkeys(named) if path not in _SYSTEM]
        if self._owner[0] != 0:  # Root's namespace maps everyone.
            self._entries, self._bytes = _NAMED_ENTRIES, _NAMED_BYTES
            self._walk(named, into_own=True)
            self._entries, self._bytes = _OTHER_ENTRIES, _OTHER_BYTES
            usual = [os.path.realpath(os.path.expanduser("~")), "/dev/shm", "/", "/usr/local"]
            self._walk(usual, into_own=False)
        self._entries, self._bytes = _WHOLE_ENTRIES, _WHOLE_BYTES
        self._take_small_folders(named)

    def _walk(self, tops: Collection[str], into_own: bool) -> None:
        """Breadth first. Below a folder of the user's own, all is most likely theirs too."""
        waiting = deque(tops)
        while waiting:
            path = waiting.popleft()
            with suppress(OSError):
                status = os.lstat(path)
                is_own = (status.st_uid, status.st_gid) == self._owner
                is_folder = stat.S_ISDIR(status.st_mode)
                if not is_own or path in tops or not self._is_own(os.path.dirname(path)):
                    self._take(path, status, is_own)
                if is_folder and (into_own or not is_own) and self._entries > 0:
                    may_write = into_own or os.access(path, os.W_OK)
                    with os.scandir(path) as entries:
                        for entry in entries:
                            is_wanted = may_write or entry.is_dir(follow_symlinks=False)
                            if is_wanted and entry.path not in self._skipped:
                                waiting.append(entry.path)
                                self._entries -= 1

    def _is_own(self, path: str) -> bool:
        status = os.lstat(path)
        return (status.st_uid, status.st_gid) == self._owner

    def _take(self, path: str, status: os.stat_result, is_own: bool) -> None:
        folder = os.path.dirname(path)
        may_replace = os.access(folder, os.W_OK) and (
            status.st_uid == self._owner[0] or not os.stat(folder).st_mode & stat.S_ISVTX
        )
        if not (may_replace or os.access(path, os.W_OK)):
            return
        if is_own:
            self.single.add(folder)
        elif stat.S_ISDIR(status.st_mode):
            self.single.add(path)
        elif _can_copy(path, status) and status.st_size <= self._bytes:
            self._bytes -= status.st_size
            self.single.add(path)

    def _take_small_folders(self, named: Iterable[str]) -> None:
        for top in named:
            with suppress(OSError), os.scandir(top) as entries:
                folders = [e.path for e in entries if e.is_dir(follow_symlinks=False)]
                for folder in [top, *sorted(folders)][:_WHOLE_ENTRIES]:
                    if not any(folder == p or inside(folder, p) for p in self.whole):
                        self._take_whole(folder)

    def _take_whole(self, top: str) -> None:
        if not os.access(top, os.W_OK) or any(p == top or inside(p, top) for p in self._mounts):
            return
        entries, size, waiting = 0, 0, [top]
        try:
            while waiting:
                status = os.lstat(path := waiting.pop())
                entries, size = entries + 1, size + status.st_size
                if entries + len(waiting) > self._entries or size > self._bytes:
                    return
                if stat.S_ISDIR(status.st_mode):
                    waiting += [os.path.join(path, name) for name in os.listdir(path)]
                elif not _can_copy(path, status):
                    return
        except OSError:
            return
        self._entries, self._bytes = self._entries - entries, self._bytes - size
        self.whole = {p for p in self.whole if not inside(p, top)} | {top}


def _can_copy(path: str, status: os.stat_result) -> bool:
    is_file = stat.S_ISREG(status.st_mode)
    return stat.S_ISLNK(status.st_mode) or (is_file and os.access(path, os.R_OK))
