"""Enclaves share no memory, so a shared mapping becomes a private copy at a fork."""

from enclavelab.core.units import PAGE_BYTES, format_size
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.results import Evidence, Finding

_MOST_EVIDENCE = 3
_SECURITY = "The host can read and change everything in an untrusted_shm mount."


def find(context: Context) -> Finding | None:
    shared: dict[str, int] = {}
    for process in context.profile.processes:
        if process.shared_at_fork_bytes:
            name = footprint.program(context, process)
            shared[name] = max(shared.get(name, 0), process.shared_at_fork_bytes)
    if not (context.in_enclave and shared):
        return None
    most = max(shared.values())
    # One page is often only counters or a lock, as in nginx, which runs without sharing them.
    breaks = most > PAGE_BYTES
    fix = "Use threads or a single process, or pass the data through a pipe."
    if context.gramine:
        fix += ' For public data, map a file from an fs.mounts entry with type = "untrusted_shm".'
    return Finding(
        id="shared-memory",
        message=f"The program forks with {format_size(most)} mapped shared and writable. Enclaves "
        "share no memory: each process gets a copy, and no error says that their writes go unseen."
        + ("" if breaks else " One page may be only counters that it can do without."),
        fix=fix,
        evidence=[
            Evidence(kind="process", name=name, detail=f"{format_size(size)} of MAP_SHARED memory")
            for name, size in sorted(shared.items(), key=lambda item: -item[1])[:_MOST_EVIDENCE]
        ],
        severity="error" if breaks else "warning",
        security=_SECURITY if context.gramine else None,
    )
