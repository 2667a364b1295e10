"""Why a program could not be started."""

import errno
import os

from enclavelab.core.errors import BadInput
from enclavelab.processes.spec import Spec


def cannot_start(spec: Spec, step: str, code: int) -> BadInput:
    """Explain error `code` from one step of the supervisor's set-up."""
    reason = os.strerror(code).lower()
    if step == "cwd":
        return BadInput(f"Cannot enter the folder {spec.cwd}: {reason}.", "Correct 'cwd'.")
    if step == "cpus":
        return BadInput(
            f"Cannot run on processors {sorted(spec.cpus or ())}.",
            f"Choose from {sorted(os.sched_getaffinity(0))}.",
        )
    if step == "ssbd":
        return BadInput(
            "This kernel or processor cannot disable store bypass for one process.",
            "Leave out --ssbd, or boot with spec_store_bypass_disable=prctl.",
        )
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
