"""Our side of a supervised program: start it, wait for it, measure it, stop its tree."""

import ctypes
import marshal
import math
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Self

from enclavelab.core.errors import JobFailed
from enclavelab.processes import tree
from enclavelab.processes.copies.copy import holder
from enclavelab.processes.spec import ProcessSpec, cannot_start, start_helper
from enclavelab.processes.supervisor import MESSAGE_BYTES, wait_readable

_MAIN = "from enclavelab.processes.supervisor import main; {}main(*map(int, sys.argv[2:]))"
_ENTER_COPY = "from enclavelab.processes.copies.mounting import enter; enter({}); "
_POLL_SECONDS = 0.05
# Samples thin out as a program ages, so that a short one is seen and a long one left in peace.
_MOST_SECONDS_BETWEEN_SAMPLES = 0.5
_UNKILLABLE_SECONDS = 30
# The kernel keeps a peak resident size across exec, so the supervisor's shows in a small program's.
_SUPERVISOR_SLACK_KIB = 2048
_MFD_CLOEXEC = 1


def _memory_file() -> int:
    """A Python that was built for an old glibc, as conda's is, has no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"spec", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Process:
    """A program that exists, held, from the start of a `with` block, and is gone after it."""

    def __init__(
        self,
        spec: ProcessSpec,
        stdin: int | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
        descriptors: Collection[int] = (),
    ) -> None:
        self.pid = 0
        self.started_ns = 0
        self.exited_ns = 0
        self.exit_status: int | None = None
        """Of the first process, with -N for signal N."""
        self.ended = False
        """Whether the whole tree is gone."""
        self.last_status = 0
        """The first process's status if that is a failure; otherwise the last one's to exit."""
        self.slowed = False
        """Whether it ran in an image, and asked for its ids so often that its times suffered."""
        self.peaks = tree.Peaks()
        self._spec = spec
        self._streams = (stdin, stdout, stderr)
        self._descriptors = descriptors
        self._running = False
        self._supervisor_kib = 0
        self._cpu_before_exec = 0.0
        self._final_cpu = 0.0
        self._next_sample_ns = 0

    def __enter__(self) -> Self:
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._supervisor = self._spawn(theirs.fileno())
        self._root = self._supervisor.pid
        try:
            while not (self.pid or self.ended):
                self._receive(None)
        except BaseException:
            self._hang_up()
            raise
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self.stop()
        finally:
            self._hang_up()

    def start(self) -> None:
        """Let the program run. Raises BadInput if it cannot be executed."""
        self._send("start")
        while not self._running:
            self._receive(None)

    def wait(self, timeout: float | None, check: Callable[[], None]) -> int | None:
        """The first process's exit status, or None on timeout. `check` is called meanwhile."""
        deadline = time.monotonic() + (timeout or math.inf)
        while self.exit_status is None and time.monotonic() < deadline:
            check()
            self.poll()
            if self.exit_status is None:
                age = (time.monotonic_ns() - self.started_ns) / 1e9
                self._receive(min(_POLL_SECONDS, max(age, 0.005)))
        return self.exit_status

    def wait_for_tree(self, timeout: float) -> bool:
        """Whether every process ended within `timeout`."""
        deadline = time.monotonic() + timeout
        while not self.ended and time.monotonic() < deadline:
            self._receive(deadline - time.monotonic())
        return self.ended

    def poll(self) -> None:
        """Take in any news, and sample the tree if that is due."""
        while not self.ended and self._receive(0):
            pass
        if time.monotonic_ns() >= self._next_sample_ns:
            self.sample()

    def sample(self) -> None:
        if not self.ended:
            self.peaks.sample(self._root)
        now = time.monotonic_ns()
        pause = min((now - self.started_ns) // 2, int(_MOST_SECONDS_BETWEEN_SAMPLES * 1e9))
        self._next_sample_ns = now + pause

    def stop(self) -> None:
        """End the whole tree, by SIGTERM and then SIGKILL, and wait until it is gone."""
        self._send("stop")
        if not self.wait_for_tree(self._spec.stop_seconds + _UNKILLABLE_SECONDS):
            raise JobFailed(
                f"Cannot stop process {', '.join(map(str, self.pids()))}.",
                "It is another user's, or stuck in the kernel. End it by hand.",
            )

    def pids(self) -> list[int]:
        return [] if self.ended else tree.descendants(self._root)

    def cpu_seconds(self) -> float:
        """The CPU time of the whole tree so far."""
        total = self._final_cpu if self.ended else tree.cpu_seconds(self._root)
        return max(0.0, total - self._cpu_before_exec)

    def _spawn(self, channel: int) -> subprocess.Popen[bytes]:
        stdin, stdout, stderr = self._streams
        code = _MAIN.format(_ENTER_COPY.format(holder.get()) if holder.get() else "")
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        with open(_memory_file(), "w+b") as file:
            extras = {"signal_mask": [*map(int, mask)], "descriptors": [*self._descriptors]}
            marshal.dump(self._spec.to_message() | extras, file)
            file.seek(0)
            ours = [channel, file.fileno()]
            fds = [*ours, *self._descriptors]
            return start_helper(code, ours, stdin=stdin, stdout=stdout, stderr=stderr, pass_fds=fds)

    def _hang_up(self) -> None:
        """This stops the tree too, with less patience: right for errors and Ctrl-C."""
        self._channel.close()
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(_UNKILLABLE_SECONDS)

    def _send(self, message: str) -> None:
        with suppress(ConnectionError):  # the supervisor has finished, as its last message says
            self._channel.send(marshal.dumps(message), socket.MSG_NOSIGNAL)

    def _receive(self, timeout: float | None) -> bool:
        """Take in one message, if one comes within `timeout`."""
        if not wait_readable([self._channel.fileno()], timeout):
            return False
        try:
            data = self._channel.recv(MESSAGE_BYTES)
        except ConnectionResetError:  # it ended with our "stop" unread; its messages still wait
            return True
        if not data:
            self.ended = True
            raise JobFailed(
                "The process that supervises the job was killed, so the job was stopped.",
                "Run it again.",
            )
        match marshal.loads(data):
            case ("supervising", pid):
                self._root = pid
            case ("held", pid, peak_kib):
                self.pid, self._supervisor_kib = pid, peak_kib
            case ("started", now, cpu_seconds):
                self.started_ns, self._cpu_before_exec = now, cpu_seconds
            case ("failed", step, code):
                raise cannot_start(self._spec, step, code)
            case ("slowed",):
                self.slowed = True
            case ("running",):
                self._running = True
            case ("exited", status, now):
                self.exit_status = self.last_status = status
                self.exited_ns = now
            case ("ended", status, cpu_seconds, peak_kib):
                self.ended, self._final_cpu = True, cpu_seconds
                self.last_status = self.last_status or status
                if peak_kib > self._supervisor_kib + _SUPERVISOR_SLACK_KIB:
                    self.peaks.resident_bytes = max(self.peaks.resident_bytes, peak_kib * 1024)
        return True
