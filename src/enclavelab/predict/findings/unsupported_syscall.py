"""Syscalls that worked natively, that a library OS lacks, and for which libc has no fallback."""

from fnmatch import fnmatchcase

from enclavelab.core.units import counted, first_few
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen

# Hints, probes and thread names, whose failure changes nothing that the program computes.
_HINTS = (
    *("prctl", "readahead", "restart_syscall", "ioprio_*", "sched_?etattr", "?et_mempolicy"),
    *("capget", "pkey_alloc", "pkey_free"),
)
# Programs tend to ignore a failure of these, or to have another way.
_OFTEN_OPTIONAL = (
    *("getrusage", "times", "membarrier", "sync_file_range", "pkey_mprotect", "pidfd_open"),
    *("copy_file_range", "splice", "epoll_pwait2", "openat2", "renameat2", "io_uring_setup"),
)
_INSTEAD = {
    "timerfd_*": "use the timeout of poll or epoll_wait",
    "timer_*": "use setitimer or a sleeping thread",
    "signalfd*": "use a handler that writes to an eventfd",
    "inotify_*": "turn off the watching of files",
    "io_*": "turn off asynchronous I/O",
    "preadv*": "use pread",
    "pwritev*": "use pwrite",
    "splice": "use read and write",
    "copy_file_range": "use read and write",
    "shm*": "use threads",
    "sem*": "use threads and their semaphores",
    "msg*": "use a pipe",
    "mq_*": "use a pipe",
    "link*": "copy or rename the file",
    "symlink*": "make the link beforehand, outside",
    "getrusage": "do not rely on its figures",
    "times": "do not rely on its figures",
    "futex": "use mutexes without priority inheritance",
}
_MOST_NAMES = 5


def find(context: Context) -> Finding | None:
    # All that another runtime may lack is fork and exec, which the finding `fork` reports.
    if not context.model.library_os:
        return None
    # A program that got only errors from a call already does without it.
    calls = {
        use.name: use.calls
        for use in context.profile.whole.by_syscall
        if use.calls > use.errors
        and context.model.support(use.number) == "missing"
        and not _among(use.name, _HINTS)
    }
    if inheriting := context.syscalls("futex").unsupported:
        calls["futex"] = inheriting
    for name in context.manifest.added_syscalls if context.manifest else ():
        calls.pop(name, None)
    if not calls:
        return None
    names = sorted(calls, key=lambda name: (_among(name, _OFTEN_OPTIONAL), -calls[name], name))
    breaks = not _among(names[0], _OFTEN_OPTIONAL)
    by_fix: dict[str, list[str]] = {}
    for name in names[:_MOST_NAMES]:
        fixes = (fix for pattern, fix in _INSTEAD.items() if fnmatchcase(name, pattern))
        usual = next(fixes, "turn off the feature that needs it")
        fix = context.runtime.hints.get(f"unsupported-syscall: {name}", usual)
        by_fix.setdefault(fix, []).append(name)
    return Finding(
        id="unsupported-syscall",
        message=f"{context.runtime.title} answers ENOSYS to {first_few(names, _MOST_NAMES)}, "
        "and the C library has no fallback."
        + ("" if breaks else " Programs often carry on regardless."),
        fix=" ".join(f"For {', '.join(group)}, {fix}." for fix, group in by_fix.items())
        + context.hint("unsupported-syscall"),
        evidence=[seen("syscall", name, counted(calls[name], "call")) for name in names],
        severity="error" if breaks else "warning",
    )


def _among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
