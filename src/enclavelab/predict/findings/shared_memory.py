"""Enclaves share no memory, so a shared mapping becomes a private copy at a fork."""

from enclavelab.core.units import PAGE_BYTES, format_size
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen

_MOST_EVIDENCE = 3


def find(context: Context) -> Finding | None:
    shared: dict[str, int] = {}
    for process in context.profile.processes:
        if process.shared_at_fork_bytes:
            name = context.program(process)
            shared[name] = max(shared.get(name, 0), process.shared_at_fork_bytes)
    if not shared:
        return None
    most = max(shared.values())
    # One page is often only counters or a lock, as in nginx, which runs without sharing them.
    breaks = most > PAGE_BYTES
    fix = "Use threads or a single process, or pass the data through a pipe."
    return Finding(
        id="shared-memory",
        message=f"The program forks with {format_size(most)} mapped shared and writable. Enclaves "
        "share no memory: each process gets a copy, and no error says that their writes go unseen."
        + ("" if breaks else " One page may be only counters that it can do without."),
        fix=fix + context.hint("shared-memory"),
        evidence=[
            seen("process", name, f"{format_size(size)} of MAP_SHARED memory")
            for name, size in sorted(shared.items(), key=lambda item: -item[1])[:_MOST_EVIDENCE]
        ],
        severity="error" if breaks else "warning",
        security=context.runtime.hints.get("shared-memory: risk"),
    )
