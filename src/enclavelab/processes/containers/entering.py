"""Moving a process into an image.

The user namespace maps one user and one group, the image's, to our own. That needs no subordinate
ids, and gives root and an ordinary user the same container.

Each run starts from a clean writable layer. The program shares the host's network and process list,
so it is not process 1. It has its own /dev and /tmp, a read-only /sys, and the host's `hosts` and
`resolv.conf`. Every file of the image seems to belong to the image's user. Even when root runs the
job, other users' files in a volume give only the access that their modes give.
"""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from enclavelab.processes.containers import identities
from enclavelab.processes.copies import mounting
from enclavelab.processes.copies.mounting import BIND, RECURSIVE, mount
from enclavelab.processes.perf_maps import keep_perf_maps

_ROOT = "root"
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}
# The machine's own root could change the machine through these.
_READ_ONLY = ("/sys", "/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs")


class Container:
    """Made in the supervisor before it forks the program. `plan` is a `spec.Inside`."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan = plan
        self._outside, self._inside = socket.socketpair()
        self.step = "namespace"
        """What `enter` was doing, if it fails."""

    def enter(self, executable: bytes, cwd: bytes) -> bytes:
        """In the program's process. Gives the name that `executable` has from then on."""
        plan = self._plan
        if plan["host_program"]:
            executable = b"/proc/self/fd/%d" % os.open(executable, os.O_PATH)
        mounting.become_user(plan["uid"], plan["gid"], mounting.NEW_MOUNTS | mounting.NEW_IPC)
        mount("", "/", RECURSIVE | mounting.PRIVATE)
        os.umask(0o022)
        self.step = "layer"
        os.mkdir(plan["layer"], 0o700)
        os.chdir(plan["layer"])
        try:
            _overlay(plan["tree"])
        except OSError:  # The layer is on an overlay itself, or on NFS.
            self.step = "namespace"
            mount("tmpfs", plan["layer"], kind="tmpfs", options="mode=700")
            os.chdir(plan["layer"])
            _overlay(plan["tree"])
        self.step = "image"
        _kernel_folders()
        _network_files()
        for index, (source, target, read_only) in enumerate(plan["volumes"]):
            self.step = f"volume {index}"
            place = _made(target, is_folder=os.path.isdir(source))
            mount(source, place, BIND | RECURSIVE)
            if read_only:
                _make_read_only(place)
        self.step = "cwd"
        _made(os.fsdecode(cwd))
        self.step = "image"
        mounting.become_root(_ROOT)
        listener = identities.intercept() if plan["uid"] == 0 else None
        socket.send_fds(self._inside, [b"."], [] if listener is None else [listener])
        return executable

    def attend(self, pid: int, on_slowing: identities.Notice) -> None:
        """In the supervisor, while the program's process enters."""
        self._inside.close()
        with self._outside:
            _, listeners, *_ = socket.recv_fds(self._outside, 1, 1)
        # Held open, so that unmounting does not fall within the program's exit, and its time.
        with suppress(OSError):
            os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
        for listener in listeners:
            identities.answer_from_now_on(listener, self._plan["gid"], on_slowing)

    def keep_perf_maps(self) -> None:
        """In the supervisor, once nothing is left that could change the layer."""
        if kept := self._plan["perf_maps"]:
            keep_perf_maps(Path(self._plan["layer"], "upper", "tmp"), kept)


def _overlay(tree: str) -> None:
    for name in ("upper", "work", _ROOT):
        os.mkdir(name)
    # By descriptor, since a path would need its commas and colons escaped.
    lower = f"/proc/self/fd/{os.open(tree, os.O_PATH)}"
    mount("overlay", _ROOT, 0, "overlay", f"lowerdir={lower},upperdir=upper,workdir=work,userxattr")


@contextmanager
def _confined() -> Iterator[None]:
    """Within the block, the kernel follows the image's links inside the image."""
    root, here = os.open("/", os.O_PATH), os.open(".", os.O_PATH)
    try:
        os.chroot(_ROOT)
        os.chdir("/")
        yield
    finally:
        os.fchdir(root)
        os.chroot(".")
        os.fchdir(here)
        os.close(root)
        os.close(here)


def _made(path: str, is_folder: bool = True) -> str:
    """Make a path of the image's if it is missing. Gives our way to it, which holds no link."""
    with _confined():
        real = os.path.realpath(path)
        # At a circle of links, realpath gives up and leaves the remaining links unresolved.
        if any(map(os.path.islink, (Path(real), *Path(real).parents))):
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        os.makedirs(real if is_folder else os.path.dirname(real), exist_ok=True)
        if not os.path.lexists(real):
            os.close(os.open(real, os.O_CREAT | os.O_EXCL, 0o644))
    return _ROOT + real


def _kernel_folders() -> None:
    for name in ("/proc", "/sys", "/dev"):
        if os.path.islink(_ROOT + name) or not os.path.isdir(_ROOT + name):
            with suppress(FileNotFoundError):
                os.unlink(_ROOT + name)
            os.mkdir(_ROOT + name)
    if not os.path.lexists(f"{_ROOT}/tmp"):
        os.chmod(_made("/tmp"), 0o1777)
    for name in ("/proc", "/sys"):
        mount(name, _ROOT + name, BIND | RECURSIVE)
    for name in filter(os.path.exists, _READ_ONLY):
        mount(name, _ROOT + name, BIND | RECURSIVE)
        with suppress(OSError):
            _make_read_only(_ROOT + name)
    mount("tmpfs", f"{_ROOT}/dev", kind="tmpfs", options="mode=755")
    for device in filter(os.path.exists, (f"/dev/{name}" for name in _DEVICES)):
        mount(device, _made(device, is_folder=False), BIND)
    mount("shm", _made("/dev/shm"), kind="tmpfs", options="mode=1777")
    mount("devpts", _made("/dev/pts"), kind="devpts", options="newinstance,ptmxmode=0666")
    for name, target in _DEVICE_LINKS.items():
        os.symlink(target, f"{_ROOT}/dev/{name}")


def _make_read_only(place: str) -> None:
    """With the mounts below it."""
    mounting.restrict(place, os.ST_RDONLY)
    top = os.path.abspath(place)
    for point in mounting.mount_points():
        if mounting.inside(point, top):
            with suppress(FileNotFoundError, PermissionError):  # It is hidden, or closed to us.
                mounting.restrict(point, os.ST_RDONLY)


def _network_files() -> None:
    """The network is the host's, so its names are too."""
    name = os.uname().nodename.encode()
    files = {
        "resolv.conf": _read("/etc/resolv.conf"),
        "hosts": b"%s\n127.0.0.1\tlocalhost %s\n::1\tlocalhost\n" % (_read("/etc/hosts"), name),
        "hostname": name + b"\n",
    }
    folder = _made("/etc")
    for file, text in files.items():
        with suppress(FileNotFoundError):
            os.unlink(f"{folder}/{file}")
        with open(f"{folder}/{file}", "xb") as written:
            written.write(text)


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""
