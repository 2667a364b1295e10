"""What to start, why it could not be started, and how it ended."""

import errno
import os
import re
import signal
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_seconds

_NO_STORE_BYPASS_CONTROL = (
    "This kernel or processor cannot disable store bypass for one process.",
    "Leave out --ssbd, or boot with spec_store_bypass_disable=prctl.",
)
ALLOW_NAMESPACES = (
    "On Ubuntu, run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in Docker, "
    "add `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
)


@dataclass(frozen=True)
class Inside:
    """The image that a program starts in. Its executable and its folder are the image's."""

    tree: str
    layer: str
    """A folder to make for what it writes, which is removed afterwards."""
    uid: int
    gid: int
    volumes: list[tuple[str, str, bool]]
    """The host's path, the program's, and whether it is read-only. Outer ones come first."""
    host_program: bool = False
    """Whether the executable is the host's all the same. It must then be static."""
    perf_maps: str = ""
    """A folder to make for the perf maps that it leaves in /tmp, if there are any."""


@dataclass(frozen=True)
class ProcessSpec:
    executable: str
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    stop_seconds: float
    """Between SIGTERM and SIGKILL."""
    cpus: Collection[int] | None = None
    ssbd: bool = False
    own_group: bool = True
    """Whether the program leaves our process group, and with it the terminal."""
    inside: Inside | None = None

    def to_message(self) -> dict[str, Any]:
        """Plain values. Text goes as bytes, since the supervisor's encoding may not be ours."""
        return vars(self) | {
            "executable": os.fsencode(self.executable),
            "argv": [os.fsencode(word) for word in self.argv],
            "cwd": os.fsencode(self.cwd),
            "env": {os.fsencode(k): os.fsencode(v) for k, v in self.env.items() if k},
            "cpus": None if self.cpus is None else list(self.cpus),
            "inside": self.inside and vars(self.inside),
        }


def start_helper(code: str, arguments: Sequence[object], **options: Any) -> subprocess.Popen[bytes]:
    """Run `code` in an interpreter without site-packages, with `arguments` from `sys.argv[2]` on.

    It inherits a full signal mask, and so is deaf to Ctrl-C from its first instruction.
    """
    code = f"import sys; sys.path.append(sys.argv[1]); {code}"
    command = map(str, (sys.executable, "-I", "-S", "-c", code, Path(__file__).parents[2]))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        return subprocess.Popen([*command, *map(str, arguments)], **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def check_store_bypass_control() -> None:
    """Refuse now a kernel on which a program could not be started with store bypass disabled."""
    status = Path("/proc/self/status").read_bytes()
    if not re.search(rb"^Speculation_Store_Bypass:\s*(thread|globally)", status, re.MULTILINE):
        raise BadInput(*_NO_STORE_BYPASS_CONTROL)


def cannot_start(spec: ProcessSpec, step: str, code: int) -> BadInput:
    """Explain error `code` from one step of the supervisor's set-up."""
    reason = os.strerror(code).lower()
    if step == "namespace":
        return BadInput(
            f"An image needs a user namespace with an overlay, and none is allowed ({reason}).",
            f"{ALLOW_NAMESPACES} Elsewhere, see that the sysctls user.max_user_namespaces and "
            "kernel.unprivileged_userns_clone are not 0, and that Linux is 5.11 or later.",
        )
    if spec.inside and step == "layer":
        return BadInput(
            f"Cannot make the image's writable layer, {spec.inside.layer}: {reason}.",
            "Free some space, or set XDG_CACHE_HOME to another folder.",
        )
    if spec.inside and step.startswith("volume"):
        source, target, _ = spec.inside.volumes[int(step.split()[1])]
        return BadInput(
            f"Cannot put {source} at {target} in the image: {reason}.",
            "A folder can take only a folder's place, and a file a file's. Correct the volume.",
        )
    if step == "image":
        return BadInput(
            f"Cannot set up /proc, /sys, /dev and /etc in the image: {reason}.",
            "Check that the image's /etc is a folder, and that the disk has room.",
        )
    if step == "cwd":
        return BadInput(f"Cannot enter the folder {spec.cwd}: {reason}.", "Correct 'cwd'.")
    if step == "cpus":
        return BadInput(
            f"Cannot run on processors {sorted(spec.cpus or ())}.",
            f"Choose from {sorted(os.sched_getaffinity(0))}.",
        )
    if step == "ssbd":
        return BadInput(*_NO_STORE_BYPASS_CONTROL)
    if code == errno.ENOEXEC:
        return BadInput(
            f"{spec.executable} is not a program for this machine.",
            "If it is a script, start it with a #! line or put its interpreter first.",
        )
    if code == errno.ENOENT:
        return BadInput(
            f"The interpreter or loader that {spec.executable} names is missing.",
            "Install it. In a script, check the #! line, which must not end in a carriage return.",
        )
    return BadInput(f"Cannot run {spec.executable}: {reason}.", "Check that it runs by itself.")


def describe_exit(status: int | None, timeout: float | None = None) -> str:
    """'exited with status 3', or 'was killed by SIGSEGV (Segmentation fault)'. None timed out."""
    if status is None:
        return f"was still running after {format_seconds(timeout or 0)}"
    if status >= 0:
        return f"exited with status {status}"
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    meaning = "perhaps for lack of memory" if name == "SIGKILL" else signal.strsignal(-status)
    return f"was killed by {name} ({meaning})"
