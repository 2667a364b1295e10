"""Threads are started for one task and then thrown away.

It is reported when 20 or more threads replace ones that ended, at a cost that matters.

Fix: use a thread pool.
"""

from enclavelab.core.units import format_count, format_seconds
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.predict.places import starts_thread
from enclavelab.profiles.sizing import peak_threads
from enclavelab.profiles.summary import ProcessUse
from enclavelab.results.finding import Finding

_LEAST_THREADS = 20
_MOST_EVIDENCE = 3


def find(context: Context) -> Finding | None:
    processes, started = context.profile.processes, footprint.thread_starts(context)
    needless = min(started, sum(map(_replaced, processes)))
    if needless < _LEAST_THREADS:
        return None
    # clone also makes processes, whose cost is the finding `fork`.
    cloned_forks = max(context.added["fork"] - context.syscalls("fork", "vfork").added_ns / 1e9, 0)
    each = max(context.syscalls("clone", "clone3").added_ns / 1e9 - cloned_forks, 0) / started
    # As a thread ends, glibc discards its stack's pages, which the runtime does by zeroing them.
    ends = (context.syscalls("exit"), context.syscalls("madvise"))
    each += sum(line.added_ns / 1e9 / max(line.calls, started) for line in ends)
    gain = context.saving(needless * each)
    if not context.matters(gain):
        return None
    rate = started / max(context.native.seconds * context.scale, 1e-9)
    why = (
        ", in part for a TLS handshake on its wake-up pipe" if context.model.encrypted_pipes else ""
    )
    return Finding(
        id="thread-churn",
        message=f"The program starts {started:,} threads, {format_count(rate)} a second natively. "
        f"In the enclave each adds {format_seconds(each)}{why}.",
        fix="Keep the threads in a pool, and hand them tasks.",
        evidence=[
            context.of_process(
                process,
                f"{process.threads_created:,} threads in all, "
                f"at most {peak_threads(process):,} at once",
            )
            for process in sorted(processes, key=_replaced, reverse=True)[:_MOST_EVIDENCE]
            if _replaced(process)
        ],
        places=context.places.of(starts_thread, by="calls"),
        gain=gain,
    )


def _replaced(process: ProcessUse) -> int:
    """The threads that a pool would not have started."""
    return max(process.threads_created - peak_threads(process), 0)
