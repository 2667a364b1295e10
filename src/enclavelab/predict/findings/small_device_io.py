"""In a VM, many small requests go to the disk or the network, and the host must be told of each.

It is reported when 1,000 or more requests notify a device, and reads and writes average under 16
KiB.

Fix: make larger requests, sync less often, or pipeline. The gain is at most that of requests of 64
KiB.
"""

from enclavelab.core.units import KIB, format_count, format_size
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.small_io import fewer_calls
from enclavelab.results.finding import Finding, seen

ONLY_IN_A_VM = True

_SYNCS = ("fsync", "fdatasync")
_TRANSFERS = (
    *("read", "readv", "pread64", "preadv", "preadv2", "recvfrom", "recvmsg"),
    *("write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendmsg"),
)
_LARGE_BYTES = 64 * KIB
_SMALL_BYTES = 16 * KIB
_FEWEST = 1000


def find(context: Context) -> Finding | None:
    overhead, uses = context.enclave.overhead, context.uses(*_TRANSFERS)
    calls, size = sum(use.calls for use in uses), sum(use.bytes for use in uses)
    if min(calls, context.notifications) < _FEWEST or size >= calls * _SMALL_BYTES:
        return None
    # Larger requests copy the same bytes, and save only what each request costs.
    seconds = context.added["notifications"] + context.added["wake_ups"]
    if woken_ns := overhead.wake_up_ns + overhead.timer_ns:
        seconds += overhead.wake_delay_ns / 1e9 * overhead.wake_up_ns / woken_ns
    if context.enclave.window and seconds:
        # Requests overlap, so these can add up to more than the server loses. The rest stays.
        whole = sum(context.added.values()) + overhead.wake_delay_ns / 1e9
        threads = min(context.enclave.window.serving_threads, context.values["cores"])
        lost = (context.enclave.seconds - context.native.seconds) * threads
        seconds *= min(max(lost, 0) / whole, 1)
    gain = context.saving(seconds * (1 - size / calls / _LARGE_BYTES), at_most=True)
    gain = gain.model_copy(update={"cpu_seconds": 0})  # some of that is delay
    if not context.matters(gain):
        return None
    fix = f"Read and write {format_size(_LARGE_BYTES)} or more at a time."
    busiest = max(uses, key=lambda use: use.calls)
    if context.enclave.window:
        fix = fewer_calls(context, busiest.name, busiest.calls)
    each = format_size(busiest.bytes / busiest.calls)
    evidence = [seen("syscall", busiest.name, f"{format_count(busiest.calls)} calls of {each}")]
    for use in context.uses(*_SYNCS):
        if use.calls >= context.notifications / 10:
            fix += f" Commit more with each {use.name}."
            evidence.append(seen("syscall", use.name, context.rate(use.calls, "calls")))
    return Finding(
        id="small-device-io",
        message="Requests to the disk or the network are small, and each notifies the host or "
        "wakes a vCPU.",
        fix=fix,
        evidence=evidence,
        places=context.places.of(lambda use: use.bytes <= _SMALL_BYTES, cause="notifications"),
        gain=gain,
    )
