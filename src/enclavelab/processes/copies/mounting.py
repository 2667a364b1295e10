"""Mounts and namespaces, which Python 3.11 has no functions for. Only the standard library."""

import ctypes
import fcntl
import os
import re
import stat
import struct
from contextlib import suppress

NEW_MOUNTS, NEW_IPC, NEW_USERS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
FIRST_OPEN_PORT = "/proc/sys/net/ipv4/ip_unprivileged_port_start"
_REMOUNT, _DETACH, _SYS_PIVOT_ROOT = 0x20, 2, 155
_AF_INET, _SOCK_DGRAM, _SIOCSIFFLAGS, _IFF_UP = 2, 2, 0x8914, 1
# statvfs(3) and mount(2) give these the same numbers.
_RESTRICTIONS = os.ST_RDONLY | os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC

_libc = ctypes.CDLL(None, use_errno=True)


def mount_points() -> dict[str, str]:
    """Each with the type of the file system that was mounted there last."""
    points = {}
    with open("/proc/self/mounts", "rb") as table:
        for line in table:
            _, point, kind, *_ = line.split(b" ")
            plain = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)
            points[os.fsdecode(plain)] = os.fsdecode(kind)
    return points


def inside(path: str, folder: str) -> bool:
    """Whether it is below the folder, and not the folder itself."""
    return path != folder and path.startswith(folder.rstrip("/") + "/")


def mount(source: str, target: str, flags: int = 0, kind: str = "", options: str = "") -> None:
    names = (os.fsencode(text) for text in (source, target, kind))
    _check(_libc.mount(*names, ctypes.c_ulong(flags), options.encode() or None))


def unmount(target: str) -> None:
    _check(_libc.umount2(os.fsencode(target), _DETACH))


def restrictions(path: str) -> int:
    return os.statvfs(path).f_flag & _RESTRICTIONS


def restrict(target: str, flags: int) -> None:
    """Add to a mount's restrictions. A user namespace may not drop those that it has."""
    mount("", target, _REMOUNT | BIND | restrictions(target) | flags)


def become_root(folder: str) -> None:
    """Make this mount the root, and let go of every mount outside it."""
    os.chdir(folder)
    _check(_libc.syscall(ctypes.c_long(_SYS_PIVOT_ROOT), b".", b"."))
    unmount(".")
    os.chdir("/")


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags))


def become_user(uid: int, gid: int, flags: int = 0) -> None:
    """Move to a new user namespace whose only ids are these, and stand for our own."""
    maps = {"uid_map": f"{uid} {os.geteuid()} 1", "gid_map": f"{gid} {os.getegid()} 1"}
    unshare(NEW_USERS | flags)
    for name, text in {"setgroups": "deny", **maps}.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def leave_network() -> None:
    """For one of our own, which has only a loopback, and where anyone may use any port."""
    unshare(NEW_NETWORK)
    _check(channel := _libc.socket(_AF_INET, _SOCK_DGRAM, 0))
    fcntl.ioctl(channel, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    os.close(channel)
    with suppress(OSError), open(FIRST_OPEN_PORT, "w") as file:
        file.write("0")


def join(pid: int) -> None:
    """Enter the namespaces of `pid` that are not ours already."""
    for name in ("user", "ipc", "net", "mnt"):
        with open(f"/proc/{pid}/ns/{name}", "rb") as space:
            if not os.path.samestat(os.fstat(space.fileno()), os.stat(f"/proc/self/ns/{name}")):
                _check(_libc.setns(space.fileno(), 0))


def _check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def enter(holder: int) -> None:
    """Move a supervisor, and so its program, into a copy.

    An open file leads out of the copy, so each is opened again inside. The output stays.
    """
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
