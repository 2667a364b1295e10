"""The program makes many small reads or writes, and each pays for a whole OCALL.

It is reported when 1,000 or more average under 2 KiB. The average is taken for each file, and for
all sockets and pipes together, so small calls can hide among large ones.

Fix: add a buffer. For a server's sockets, send each reply in one write or pipeline the requests, or
use calls without exits, which weakens security. The gain is that of a 64 KiB buffer, or for a
server's sockets that of the other calling mode.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from enclavelab.core.units import KIB, format_count, format_size
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.costly_files import CostlyFile, costly_files
from enclavelab.predict.stacks import Use
from enclavelab.results.finding import Evidence, Finding, seen
from enclavelab.results.stacks import Place

_AT_OFFSET = ("pread64", "pwrite64")
_READS = ("read", "readv", "recvfrom", "recvmsg")
_WRITES = ("write", "writev", "sendto", "sendmsg")
_SMALL_BYTES = 2 * KIB
_BUFFER_BYTES = 64 * KIB
_FEWEST_CALLS = 1000
_CALLS_PER_OPEN = 10
# A header, a body and a line of the log are usual. More calls a request are the server's doing.
_USUAL_CALLS = 3.5
# The most that one OCALL moves, however large the buffer.
_OCALL_BYTES = {"allowed": _BUFFER_BYTES, "trusted": 16 * KIB, "encrypted": 4 * KIB}


@dataclass(frozen=True)
class _Waste:
    """Small calls on one file, or of one syscall, and what a buffer would save of them."""

    evidence: Evidence
    calls: float
    added_ns: float
    bytes: int


def find(context: Context) -> Finding | None:
    files = [file for file in costly_files(context, *_OCALL_BYTES, "tmpfs") if file.bytes]
    on_files, on_streams = list(_on_files(context, files)), list(_on_streams(context, files))
    if context.enclave.window:
        # A server cannot hold back a reply to fill a buffer.
        return _buffer(context, on_files) or _avoid_exits(context, on_streams)
    return _buffer(context, on_files + on_streams)


def _buffer(context: Context, wastes: list[_Waste]) -> Finding | None:
    added_ns, calls = sum(waste.added_ns for waste in wastes), sum(waste.calls for waste in wastes)
    if not context.matters(context.saving(added_ns / 1e9)):
        return None
    uses = context.uses(*_READS, *_WRITES, *_AT_OFFSET)
    kernel_ns = sum(use.kernel_ns for use in uses) / context.values["cpu_speed"]
    native_ns = kernel_ns * min(calls / sum(use.calls for use in uses), 1)
    # Scattered accesses, and messages that another thread waits for, may not merge.
    scattered = context.syscalls(*_AT_OFFSET, "lseek").calls > calls / 2
    return Finding(
        id="small-io",
        message="The program reads or writes a little at a time, and each call leaves the enclave.",
        fix=f"Read and write through a buffer of {format_size(_BUFFER_BYTES)}.",
        evidence=_evidence(wastes),
        places=_places(context, wastes),
        gain=context.saving((added_ns + native_ns) / 1e9, at_most=scattered or not context.serial),
    )


def _avoid_exits(context: Context, wastes: list[_Waste]) -> Finding | None:
    bound = context.saving(sum(waste.added_ns for waste in wastes) / 1e9, at_most=True)
    if not context.matters(bound):
        return None
    worst = max(wastes, key=lambda waste: waste.added_ns)
    fix, change, security = fewer_calls(context, worst.evidence.name, worst.calls), Change(), None
    exitless = Change(calling=context.model.calling_without_exits)
    may_change = context.settings.calling == "exit" and exitless.calling
    if gain := context.worthwhile(exitless) if may_change else None:
        change = exitless
        fix += f" Or use {change.calling} calls, which a thread outside makes for the server."
        security = (
            "Calls then pass through memory shared with the host while the enclave runs, which "
            f"opens side channels{context.hint('small-io: risk')}."
        )
    return Finding(
        id="small-io",
        message="The server leaves the enclave for each small message.",
        fix=fix,
        evidence=_evidence(wastes),
        places=_places(context, wastes),
        options=change.options(),
        gain=gain or bound,
        security=security,
    )


def fewer_calls(context: Context, syscall: str, calls: float) -> str:
    """Pipelining does not help a server that splits each message into many calls."""
    window, way = context.enclave.window, _WRITES if syscall in _WRITES else _READS
    # A read of an empty socket fails, and is no part of a message.
    calls -= sum(use.errors for use in context.uses(*way))
    each = calls / window.requests if window and window.requests else 0
    if each < _USUAL_CALLS or syscall not in way:
        return "Have clients pipeline or batch their requests."
    if way is _WRITES:
        return f"It makes about {each:,.0f} writes for each request, so gather them into one."
    return f"It makes about {each:,.0f} reads for each request, so read through a buffer."


def _on_files(context: Context, files: list[CostlyFile]) -> Iterator[_Waste]:
    transfers = context.syscalls(*_READS, *_WRITES, *_AT_OFFSET).calls
    opens = context.syscalls("open", "openat", "creat").calls
    for file in files:
        # A file's line also counts the calls that move no data.
        calls, ocalls = min(file.line.calls, transfers, file.bytes), file.line.ocalls
        length = max(file.use.size, file.use.bytes_written)
        # A buffer does not help with a short file that is opened or read again and again.
        is_one_pass = file.bytes <= length and calls >= _CALLS_PER_OPEN * opens
        can_merge = length >= _BUFFER_BYTES or is_one_pass
        if not (ocalls and can_merge and _is_small(calls, file.bytes)):
            continue
        first_lookup = file.use.size if file.protection == "trusted" else 0
        needed = (file.bytes + first_lookup) / _OCALL_BYTES.get(file.protection, _BUFFER_BYTES)
        # Where a cache already merges the calls, as an encrypted file's does, little is left.
        if ocalls > 2 * needed:
            evidence = seen("file", file.use.path, _sizes(calls, file.bytes))
            yield _Waste(evidence, calls, file.line.added_ns * (1 - needed / ocalls), file.bytes)


def _on_streams(context: Context, files: list[CostlyFile]) -> Iterator[_Waste]:
    """Sockets, pipes and the terminal: what the files leave of the reads, and of the writes."""
    at_offset = context.syscalls(*_AT_OFFSET).calls
    read = [(file.line, file.use.bytes_read) for file in files if file.use.bytes_read]
    written = [(file.line, file.use.bytes_written) for file in files if file.use.bytes_written]
    for names, on_files in ((_READS, read), (_WRITES, written)):
        uses, line = context.uses(*names), context.syscalls(*names)
        file_calls = sum(min(file.calls, size) for file, size in on_files)
        calls = line.calls - max(file_calls - at_offset, 0)
        size = max(sum(use.bytes for use in uses) - sum(size for _, size in on_files), 0)
        if not (uses and _is_small(calls, size) and line.ocalls >= calls / 2):
            continue
        # Two lower bounds: files' lines hold other calls too, and their OCALLs cost more.
        left_ns = line.added_ns - sum(file.added_ns for file, _ in on_files)
        exit_ns = context.added["transitions"] * 1e9 / max(context.bill.ocalls, 1)
        added_ns = max(left_ns, min(calls * exit_ns, line.added_ns))
        evidence = seen(
            "syscall",
            max(uses, key=lambda use: use.calls).name,
            f"{_sizes(calls, size)}, on sockets, pipes or standard streams",
        )
        yield _Waste(evidence, calls, added_ns * (1 - size / _BUFFER_BYTES / calls), size)


def _is_small(calls: int, size: int) -> bool:
    return calls >= _FEWEST_CALLS and size < calls * _SMALL_BYTES


def _sizes(calls: int, size: int) -> str:
    return f"{format_count(calls)} calls of about {format_size(size / calls)}"


def _places(context: Context, wastes: list[_Waste]) -> list[Place]:
    names = {waste.evidence.name for waste in wastes}
    on_streams = {name for way in (_READS, _WRITES) if names.intersection(way) for name in way}

    def is_wasteful(use: Use) -> bool:
        is_meant = use.path in names or (use.kind != "file" and use.event in on_streams)
        return is_meant and use.bytes <= _SMALL_BYTES

    return context.places.of(is_wasteful, syscalls=(*_READS, *_WRITES, *_AT_OFFSET))


def _evidence(wastes: list[_Waste]) -> list[Evidence]:
    """Without calls that move no data, such as reads of an empty socket: no buffer helps them."""
    moving = (waste for waste in wastes if waste.bytes >= waste.calls / 2)
    return [waste.evidence for waste in sorted(moving, key=lambda waste: -waste.added_ns)[:3]]
