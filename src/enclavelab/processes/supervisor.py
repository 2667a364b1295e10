"""The process between enclavelab and a program, which makes sure the program's tree ends.

It is a subreaper, so every orphan and daemon below it stays below it. It holds one end of a
socket; when the other end closes, however enclavelab ended, it stops the tree. It blocks every
signal and has a process group of its own, so that Ctrl-C and a kill of enclavelab's group miss it.

A guard above it, also a subreaper, inherits the tree if the supervisor is killed, and kills that.
If the guard is killed, the supervisor does the same.

The program is forked at once and held until "start", which gives enclavelab time to attach
counters and keeps this interpreter's start-up out of the measurement. Messages are marshalled:

    to the supervisor     "start", "stop"
    from the program      ("held", pid, peak KiB so far), ("started", ns, CPU seconds so far),
                          ("failed", step, errno)
    from the supervisor   ("supervising", pid), ("running",), ("exited", status, ns),
                          ("slowed",) if an image's program keeps asking for its ids,
                          ("ended", last status, CPU seconds, peak KiB)

It runs without site-packages, to start quickly: import only the standard library here.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from enclavelab.processes.tree import descendants

if TYPE_CHECKING:
    from enclavelab.processes.containers.entering import Container

MESSAGE_BYTES = 4096

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PR_GET_SPECULATION_CTRL = 52
_PR_SET_SPECULATION_CTRL = 53
_PR_SPEC_STORE_BYPASS = 0
_PR_SPEC_DISABLE = 4
_PR_SPEC_FORCE_DISABLE = 8

_ABANDONED_STOP_SECONDS = 1.0
_KILL_AGAIN_SECONDS = 0.02

_libc = ctypes.CDLL(None, use_errno=True)


def main(channel: int, spec_file: int) -> None:
    with open(spec_file, "rb") as file:
        spec = marshal.load(file)
    os.set_inheritable(channel, False)
    guard = _leave_a_guard(spec)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _send(channel, "supervising", os.getpid())
    child_signals = _wake_on_child_exit(spec)
    if spec["own_group"]:
        os.setpgid(0, 0)
    exec_done, held_until_exec = os.pipe()
    container = _container(spec)
    pid = os.fork()
    if pid == 0:
        _become_program(channel, spec, container)
    os.setpgid(0, 0)
    if container:
        container.attend(pid, lambda: _send(channel, "slowed"))
    for descriptor in (held_until_exec, *spec["descriptors"]):
        os.close(descriptor)
    os.read(exec_done, 1)  # until now, the channel's messages are the child's to read
    _send(channel, "running")
    last_status = _supervise(channel, child_signals, guard, pid, spec)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    if container:
        container.keep_perf_maps()
    _send(channel, "ended", last_status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
    _discard_layer(spec)


def _container(spec: dict[str, Any]) -> "Container | None":
    if not spec["inside"]:
        return None
    from enclavelab.processes.containers.entering import Container

    return Container(spec["inside"])


def _discard_layer(spec: dict[str, Any]) -> None:
    if spec["inside"]:
        from enclavelab.processes.copies.keeper import remove

        remove(spec["inside"]["layer"])


def _leave_a_guard(spec: dict[str, Any]) -> int:
    """Go on in a child, with a descriptor that becomes readable if its parent dies.

    The parent keeps the channel open, so enclavelab learns of a kill only when the tree is gone.
    """
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    guard, held_for_life = os.pipe()
    supervisor = os.fork()
    if supervisor == 0:
        os.close(held_for_life)
        return guard
    try:
        os.setpgid(0, 0)
        for descriptor in spec["descriptors"]:
            os.close(descriptor)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.waitpid(supervisor, 0)
    finally:
        _kill_tree_and_exit(spec)


def _kill_tree_and_exit(spec: dict[str, Any]) -> NoReturn:
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                _signal_tree(signal.SIGKILL)
                time.sleep(_KILL_AGAIN_SECONDS)
    _discard_layer(spec)
    os._exit(0)


def _wake_on_child_exit(spec: dict[str, Any]) -> int:
    """A descriptor that becomes readable on SIGCHLD."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    spec["sigchld"] = signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    return reader


def _become_program(channel: int, spec: dict[str, Any], container: "Container | None") -> NoReturn:
    step = ""
    try:
        if container:
            spec["executable"] = container.enter(spec["executable"], spec["cwd"])
        step = "cwd"
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # in case the supervisor itself is killed
        os.chdir(spec["cwd"])
        step = "cpus"
        if spec["cpus"] is not None:
            os.sched_setaffinity(0, spec["cpus"])
        step = "ssbd"
        if spec["ssbd"]:
            _disable_store_bypass()
        step = "exec"
        _send(channel, "held", os.getpid(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        if _receive(channel) == "start":
            _restore_signals(spec)
            _send(channel, "started", time.monotonic_ns(), time.process_time())
            os.execve(spec["executable"], spec["argv"], spec["env"])
    except OSError as error:
        _send(channel, "failed", container.step if container and not step else step, error.errno)
    finally:
        os._exit(127)


def _restore_signals(spec: dict[str, Any]) -> None:
    """Undo what Python and the supervisor did: exec keeps the mask and ignored signals."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, spec["sigchld"])
    signal.pthread_sigmask(signal.SIG_SETMASK, spec["signal_mask"])


def _disable_store_bypass() -> None:
    state = _prctl(_PR_GET_SPECULATION_CTRL, _PR_SPEC_STORE_BYPASS)
    if not state & (_PR_SPEC_DISABLE | _PR_SPEC_FORCE_DISABLE):
        _prctl(_PR_SET_SPECULATION_CTRL, _PR_SPEC_STORE_BYPASS, _PR_SPEC_DISABLE)


def _supervise(
    channel: int, child_signals: int, guard: int, first: int, spec: dict[str, Any]
) -> int:
    """Reap the tree, and stop it when told to. Returns the status of the last to exit."""
    watched, last_status, kill_at = [channel, child_signals, guard], 0, None
    while True:
        try:
            while (exited := os.waitpid(-1, os.WNOHANG))[0]:
                last_status = os.waitstatus_to_exitcode(exited[1])
                if exited[0] == first:
                    first = 0  # another process may get its id
                    _send(channel, "exited", last_status, time.monotonic_ns())
        except ChildProcessError:
            return last_status
        timeout = None if kill_at is None else kill_at - time.monotonic()
        if timeout is not None and timeout <= 0:
            _signal_tree(signal.SIGKILL)  # again and again, since one may fork as it is killed
            timeout = _KILL_AGAIN_SECONDS
        ready = wait_readable(watched, timeout)
        if guard in ready:
            _kill_tree_and_exit(spec)
        if child_signals in ready:
            os.read(child_signals, MESSAGE_BYTES)
        if channel in ready:
            if kill_at is None:
                kill_at = time.monotonic() + spec["stop_seconds"]
                _signal_tree(signal.SIGTERM)
                _signal_tree(signal.SIGCONT)
            if _receive(channel) is None:
                watched.remove(channel)
                kill_at = min(kill_at, time.monotonic() + _ABANDONED_STOP_SECONDS)


def wait_readable(descriptors: list[int], seconds: float | None) -> list[int]:
    """Like select(), which fails on a descriptor above 1023."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    milliseconds = None if seconds is None else min(max(seconds, 0), 3600) * 1e3
    return [descriptor for descriptor, _ in poller.poll(milliseconds)]


def _signal_tree(number: int) -> None:
    for pid in descendants(os.getpid()):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _send(channel: int, *message: str | float | None) -> None:
    with suppress(OSError):  # enclavelab is gone, as the next read will show
        os.write(channel, marshal.dumps(message))


def _receive(channel: int) -> object:
    """The next message, or None once enclavelab is gone."""
    try:
        return marshal.loads(os.read(channel, MESSAGE_BYTES))
    except (OSError, EOFError):
        return None


def _prctl(option: int, *arguments: int) -> int:
    result: int = _libc.prctl(option, *map(ctypes.c_ulong, (*arguments, 0, 0, 0, 0)[:4]))
    if result < 0:
        raise OSError(ctypes.get_errno(), "prctl")
    return result
