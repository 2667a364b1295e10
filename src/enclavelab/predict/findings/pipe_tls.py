"""Gramine encrypts pipes and UNIX sockets, even within one process, and that takes much time here.

Fix: use a queue in memory, or make fewer and larger writes.
"""

from collections.abc import Iterator

from enclavelab.core.units import counted, format_seconds, format_size
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.predict.places import starts_thread
from enclavelab.results.finding import Evidence, Finding, seen

_CREATES = ("pipe", "pipe2", "socketpair")
_MOVES = ("read", "write", "readv", "writev", "sendto", "recvfrom", "sendmsg", "recvmsg")
_MOST_MOVES = 2


def find(context: Context) -> Finding | None:
    if not context.model.encrypted_pipes:
        return None
    # A new thread's handshake is the finding `thread-churn`.
    handshakes = footprint.thread_starts(context) * context.values["handshake_ns"] / 1e9
    crypto = context.added["pipe_crypto"] - handshakes
    if crypto <= 0 or not context.matters(context.saving(crypto)):
        return None
    profile = context.profile
    seconds, networked = crypto, any(use.name == "socket" for use in profile.whole.by_syscall)
    if not networked:
        # The exits go too, and what is on no file or network socket is on a pipe.
        on_files = sum(line.added_ns for line in context.bill.by_file.values())
        seconds = max(crypto, (context.syscalls(*_CREATES, *_MOVES).added_ns - on_files) / 1e9)

    fix = "Between threads, pass the data through a queue in memory, and wake with an eventfd."
    if footprint.forks(context):
        fix += " Between processes, write less or in blocks of 16 KiB, or make them threads."
    return Finding(
        id="pipe-tls",
        message=f"{context.runtime.title} runs TLS over every pipe and UNIX socket, even inside "
        f"one process. Here the handshakes and encryption take {format_seconds(crypto)}.",
        fix=f"{fix} Reuse pipes, since each new one makes a handshake.",
        evidence=list(_evidence(context)),
        places=context.places.of(lambda use: not starts_thread(use), cause="pipe_crypto"),
        gain=context.saving(seconds, at_most=not networked),
    )


def _evidence(context: Context) -> Iterator[Evidence]:
    for use in context.profile.whole.by_syscall:
        if use.name in _CREATES:
            yield seen("syscall", use.name, counted(use.calls, "call"))
    for use in sorted(context.uses(*_MOVES), key=lambda use: -use.bytes)[:_MOST_MOVES]:
        moved = f"{counted(use.calls, 'call')} and {format_size(use.bytes)}"
        yield seen("syscall", use.name, f"{moved}, on descriptors of all kinds")
