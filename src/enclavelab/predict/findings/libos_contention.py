"""Threads queue for Gramine's locks on its directory cache and its memory map.

That would happen without SGX too.

Fix: make fewer such calls, or set `libos.check_invalid_pointers = false`, which weakens security
and does not suit Java.
"""

from enclavelab.core.units import counted, format_seconds
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.sizing import hardware_threads
from enclavelab.results.finding import Finding, Gain, seen

_NO_CHECKS = Change({"check_pointers": "false"})
_NO_LOCKS = Change({"check_pointers": "false", "libos_path_ns": "0ns", "libos_map_ns": "0ns"})
_PATHS = ("stat", "lstat", "newfstatat", "statx", "access", "faccessat", "open", "openat")
_MAPS = ("mmap", "munmap", "mremap", "mprotect", "madvise", "brk")
_LOCKS = dict.fromkeys(_PATHS, "the directory cache") | dict.fromkeys(_MAPS, "the memory map")
_CHECKED = (
    *("read", "write", "pread64", "pwrite64", "readv", "writev", "fstat", "getrandom"),
    *("recvfrom", "sendto", "recvmsg", "sendmsg", "epoll_wait", "epoll_pwait", "poll", "futex"),
)
_MOST_EVIDENCE = 3
_LEAST_EVIDENCE_SHARE = 0.01


def find(context: Context) -> Finding | None:
    # On one hardware thread, a thread that waits for a lock would have waited for the core anyway.
    if not context.model.library_os or hardware_threads(context.settings) < 2:
        return None
    waiting = _waiting_seconds(context)
    if not context.matters(Gain(cpu_seconds=waiting)):
        return None
    if not (bound := context.worthwhile(_NO_LOCKS)):
        return None
    fix = "Use fewer threads, or have them look up paths and map memory less often."
    gain, options, security = bound.model_copy(update={"at_most": True}), [], None
    # Java relies on EFAULT from a bad pointer.
    java = any(file.path.endswith("/libjvm.so") for file in context.profile.files)
    words = context.values["check_pointers"] and context.runtime.assignment("check_pointers", False)
    if words and not java and (unchecked := context.worthwhile(_NO_CHECKS)):
        gain, options = unchecked, _NO_CHECKS.options()
        security = context.runtime.hints.get("libos-contention: risk")
        fix += f" Or set {words}, which gives the predicted gain."
    uses = context.uses(*_LOCKS, *_CHECKED)
    if not context.model.reads("check_pointers"):  # then only its memory map has one lock
        fix, uses = "Use fewer threads, or have them map memory less often.", context.uses(*_MAPS)
    return Finding(
        id="libos-contention",
        message=f"Threads wait {format_seconds(waiting)} in all for {context.runtime.title}'s "
        f"global locks.{context.hint('libos-contention')}",
        fix=fix,
        evidence=[
            seen(
                "syscall",
                use.name,
                f"{counted(use.calls, 'call')}, which lock "
                + _LOCKS.get(use.name, "the memory map to check pointers"),
            )
            for use in sorted(uses, key=lambda use: -use.calls)[:_MOST_EVIDENCE]
            if use.calls >= _LEAST_EVIDENCE_SHARE * context.profile.totals.syscalls
        ],
        places=context.places.of(syscalls=[use.name for use in uses], by="calls"),
        options=options,
        gain=gain,
        security=security,
    )


def _waiting_seconds(context: Context) -> float:
    """The replay's waits for locks, without the share of those in the kernel's SGX driver."""
    added, values = context.added, context.values
    driver = (added["paging"] + added["edmm"]) * values["paging_serial_share"] * 1e9
    own = (
        context.syscalls(*_PATHS).calls * values["libos_path_ns"]
        + context.syscalls(*_MAPS).calls * values["libos_map_ns"]
        + context.profile.totals.syscalls * values["pointer_check_ns"] * values["check_pointers"]
    )
    return context.enclave.overhead.lock_wait_ns / 1e9 * own / (own + driver) if own else 0
