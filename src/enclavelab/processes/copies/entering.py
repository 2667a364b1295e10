"""Moving a supervisor, and so its program, into a copy."""

import fcntl
import os
import stat

from enclavelab.processes.copies.mounting import join


def enter(holder: int) -> None:
    """An open file leads out of the copy, so each is opened again inside. The output stays."""
    files = {}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        path = f"/proc/self/fd/{descriptor}"
        if descriptor not in (1, 2) and os.path.exists(path):
            status = os.fstat(descriptor)
            if status.st_nlink and stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                files[descriptor] = os.readlink(path), fcntl.fcntl(descriptor, fcntl.F_GETFL)
    join(holder)
    for descriptor, (path, flags) in files.items():
        try:
            inside = os.open(path, flags)
        except OSError:
            if flags & os.O_ACCMODE == os.O_RDONLY:
                continue  # Another user opened it for us.
            inside = os.open(os.devnull, os.O_RDWR)
        if not flags & os.O_PATH:
            os.lseek(inside, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(inside, descriptor)
        os.close(inside)
