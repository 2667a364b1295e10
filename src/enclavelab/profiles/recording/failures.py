"""Why a program cannot be recorded, and what to do about it."""

import os
import platform
import resource
import stat
import tempfile
from collections.abc import Sequence
from pathlib import Path

from enclavelab import _native
from enclavelab.core.errors import BadInput, EnclavelabError, JobFailed
from enclavelab.core.files import cannot_write
from enclavelab.core.machine import cpu_info
from enclavelab.core.units import format_size
from enclavelab.jobs import Job

_KNOW_THEIR_CALLER = {"dlopen", "dlmopen", "dlsym", "dlvsym"}
_NO_SECCOMP = "Turn off the program's seccomp sandbox for this run."


def check_machine() -> None:
    """Refuse a processor that the interposer cannot run on, or cannot keep time on."""
    if platform.machine() != "x86_64":
        raise BadInput(
            f"Recording needs an x86-64 processor, and this is {platform.machine()}.",
            "Record on an x86-64 Linux machine, and bring the profile here.",
        )
    if "constant_tsc" not in cpu_info().get("flags", "").split():
        raise BadInput(
            "This processor's time-stamp counter does not run at a constant rate.",
            "In a virtual machine, pass the host's processor through (QEMU: -cpu host).",
        )


def cannot_begin(error: OSError) -> EnclavelabError:
    """The cause and the fix when the memory to share with the target cannot be made."""
    if resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
        fix = "Raise the limit on the size of files (ulimit -f)."
    else:
        fix = "Raise the address space limit (ulimit -v), or free some memory."
    reason = os.strerror(error.errno).lower() if error.errno else error
    return BadInput(f"Cannot make the interposer's shared memory: {reason}.", fix)


def explain(error: _native.RecordingError, job: Job) -> EnclavelabError:
    """The cause and the fix for a recording that was given up."""
    match error.args:
        case ("Spool", int(number)):
            spool = Path(tempfile.gettempdir(), "the recording")
            cause = cannot_write(spool, OSError(number, os.strerror(number))).cause
            return BadInput(cause, "Free some space, or set TMPDIR to a folder on another disk.")
        case ("TooLarge", int(limit)):
            return BadInput(
                f"The recording reached its limit of {format_size(limit)}.",
                "Record a shorter run: the same work done less often predicts the same slowdown.",
            )
        case ("TooManyThreads",):
            return BadInput(
                f"{job.name} had more than {_native.MAX_THREADS:,} threads at once, the limit.",
                "Run it with fewer threads.",
            )
        case ("TooFewResponders",):
            return BadInput(
                f"Every responder is held by a call of {job.name}'s that blocks, and another call "
                "waits for one, so the real runtime would hang until one of them returns.",
                "Give it a responder for each thread that can block, and one more: raise "
                "'responders' (for mn, 'sthreads'), or leave it out.",
            )
        case ("Kernel",):
            return BadInput(
                f"This kernel ({platform.release()}) does not allow Syscall User Dispatch.",
                "Use Linux 5.11 or later, outside sandboxes such as gVisor.",
            )
        case ("Unloadable",):
            return _unloadable(job)
        case ("Conflict",):
            return BadInput(
                f"{job.name} uses the GS register, 32-bit syscalls or Syscall User Dispatch, "
                "which enclavelab needs for itself, or turns off the time-stamp counter.",
                "Run the program without the emulator or sandbox around it.",
            )
        case ("Traced",):
            return BadInput(
                f"{job.name} uses ptrace, and the tracer would see enclavelab's calls and signals "
                "in place of the program's.",
                "Run the program without the debugger or tracer around it, or turn off its check "
                "for one.",
            )
        case ("StrictSeccomp",):
            return BadInput(
                f"{job.name} enters strict seccomp mode, which forbids the calls that enclavelab "
                "makes inside it.",
                _NO_SECCOMP,
            )
        case ("Filtered", str(call)):
            return BadInput(
                f"{job.name} has a seccomp filter that forbids {call} as enclavelab calls it "
                "inside the program.",
                _NO_SECCOMP,
            )
        case ("ForeignMemory",):
            return BadInput(
                f"{job.name} uses process_vm_readv or process_vm_writev on a page that enclavelab "
                "is sampling in another process, and /proc/PID/mem does not reach it.",
                "Have the processes exchange that data in another way, such as through a pipe.",
            )
        case ("CodeForbidden",):
            return BadInput(
                f"A security policy forbids the changes to {job.name}'s memory that --ecall needs.",
                "Record without --ecall, or outside the policy (such as MemoryDenyWriteExecute).",
            )
        case ("OutOfMemory",):
            return JobFailed(
                f"There was no room for {job.name} beside the interposer, which takes about "
                "390 MiB of its address space.",
                "Raise the address space limit (ulimit -v) by that much, or free some memory.",
            )
    return JobFailed(
        f"The interposer failed inside {job.name} ({error}).",
        "If the program works by itself, this is a bug in enclavelab. Please report it.",
    )


def _unloadable(job: Job) -> BadInput:
    path = job.executable()
    real = Path(job.root().host(path))
    if real.stat().st_mode & (stat.S_ISUID | stat.S_ISGID) or _has_capabilities(real):
        return BadInput(
            f"{path} is setuid, setgid or has capabilities, and cannot be loaded with them.",
            "Use a plain copy of the file, or run it as its owner.",
        )
    if not os.access(real, os.R_OK):
        return BadInput(f"{path} is not readable, so it cannot be loaded.", "Make it readable.")
    with real.open("rb") as file:
        head = file.readline(256)
    if head.startswith(b"#!"):
        interpreter = os.fsdecode(head[2:].strip(b" \t\n"))
        return BadInput(
            f"{path} names the interpreter {interpreter!r}, which cannot be run.",
            "Install it or correct that line, and save the script with Unix line endings.",
        )
    return BadInput(
        f"{path} is not an x86-64 Linux program, or its dynamic linker is missing.",
        "Build it for this machine. A script needs a first line such as #!/bin/sh.",
    )


def _has_capabilities(path: Path) -> bool:
    try:
        return "security.capability" in os.listxattr(path)
    except OSError:
        return False


def checked_symbols(symbols: Sequence[str]) -> list[str]:
    """Each name that `--ecall` was given, once, in order."""
    names = list(dict.fromkeys([symbols] if isinstance(symbols, str) else symbols))
    if len(names) > _native.MAX_ECALLS:
        raise BadInput(
            f"--ecall names {len(names)} symbols, and the limit is {_native.MAX_ECALLS}.",
            "Name only the outermost functions: what they call is counted with them.",
        )
    for name in names:
        _check_symbol(name)
    return names


def _check_symbol(name: str) -> None:
    if not name or not name.isprintable() or set(name) & set(" ,():"):
        raise BadInput(
            f"--ecall {name!r} is not a symbol's name.",
            "Give one name to each --ecall, as 'nm -D LIBRARY' lists it (mangled, for C++).",
        )
    if len(name.encode()) > _native.MAX_SYMBOL_BYTES:
        raise BadInput(
            f"--ecall '{name[:40]}...' is longer than {_native.MAX_SYMBOL_BYTES:,} bytes.",
            "Name a function that calls it.",
        )
    if "@" in name:
        raise BadInput(
            f"--ecall '{name}' names a version.",
            f"Write '{name.partition('@')[0]}': every version is recorded.",
        )
    if name in _KNOW_THEIR_CALLER:
        raise BadInput(
            f"'{name}' acts on its return address, which recording it would change.",
            "Name a function that calls it.",
        )
