"""The process that makes a copy, and removes it once its input closes, however enclavelab ended.

It stays outside. Its child holds the namespaces, and writes one line: its pid, or why it failed.
"""

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from enclavelab.processes.copies import mounting
from enclavelab.processes.copies.layers import Layers
from enclavelab.processes.copies.survey import Survey

_SHARED_WITH_NONE = mounting.NEW_MOUNTS | mounting.NEW_IPC
_EVERYONE = ["0", "0", "4294967295"]


def main(scratch: str, network: str, tree: str, layers: str, *named: str) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        if (child := os.fork()) == 0:
            _hold(scratch, network == "offline", (tree, layers), named)
        os.close(1)
        if os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
            with suppress(OSError):  # The child finds that out, and says so.
                _map_users(child)
            os.kill(child, signal.SIGCONT)
            os.waitpid(child, 0)
    finally:
        remove(scratch)


def hold_network() -> None:
    """In place of `main`, for a network of their own and the real files."""
    try:
        try:
            mounting.leave_network()
        except PermissionError:
            mounting.become_user(os.geteuid(), os.getegid())
            mounting.leave_network()
    except OSError as error:
        print(error.strerror, flush=True)
    else:
        print(os.getpid(), flush=True)
        sys.stdin.read()


def _hold(scratch: str, offline: bool, image: tuple[str, str], named: tuple[str, ...]) -> NoReturn:
    try:
        mounts = mounting.mount_points()
        survey = _unshare(named, mounts)
        if offline:
            mounting.leave_network()
        mounting.mount("", "/", mounting.RECURSIVE | mounting.PRIVATE)
        os.chdir(scratch)
        layers = Layers(mounts, survey)
        root = layers.build()
        if all(image):
            layers.admit_image(*image)
        mounting.become_root(root)
        print(os.getpid(), flush=True)
        sys.stdin.read()
    except Exception as error:
        print(getattr(error, "strerror", error), flush=True)
    finally:
        os._exit(0)


def _unshare(named: tuple[str, ...], mounts: dict[str, str]) -> Survey | None:
    """The machine's own root needs no user namespace, and its overlays have no limits."""
    try:
        mounting.unshare(_SHARED_WITH_NONE)
    except PermissionError:
        survey = Survey(named, mounts)  # while the true owners still show
        mounting.unshare(mounting.NEW_USERS | _SHARED_WITH_NONE)
        os.kill(os.getpid(), signal.SIGSTOP)
        if not (_ranges("uid_map") and _ranges("gid_map")):
            raise RuntimeError("the user cannot be mapped") from None
        return survey
    return None if _ranges("uid_map") == [_EVERYONE] else Survey(named, mounts)


def _map_users(pid: int) -> None:
    """Each to itself: all of them for root, whose servers change user, and else only our own."""
    files = {} if os.geteuid() == 0 else {"setgroups": "deny"}
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = _ranges(name) if os.geteuid() == 0 else [[str(own), "", "1"]]
        files[name] = "".join(f"{first} {first} {size}\n" for first, _, size in ranges)
    for name, text in files.items():
        with open(f"/proc/{pid}/{name}", "w") as file:
            file.write(text)


def _ranges(name: str) -> list[list[str]]:
    with open(f"/proc/self/{name}") as file:
        return [line.split() for line in file]


def remove(scratch: str) -> None:
    """With the folders that nobody may enter, which an overlay makes too. It follows no link."""
    folders = [scratch]
    for folder in folders:
        with suppress(OSError):
            os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    os.unlink(entry.path)
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)
