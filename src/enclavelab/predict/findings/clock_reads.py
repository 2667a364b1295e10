"""The program reads the clock very often, or each read leaves the enclave.

Fix: use a host on which Gramine can read the clock inside, or read it less often. The gain is that
of such a host, where the platform allows one. Otherwise it is at most that of reading no clock.
"""

from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding

_SYSCALLS = ("clock_gettime", "gettimeofday", "time")
_LESS_OFTEN = "Read the clock less often: once for each batch of work, or from a cached value."


def find(context: Context) -> Finding | None:
    values, clock, called = context.values, context.bill.clock, context.syscalls(*_SYSCALLS)
    reads = context.profile.totals.clock_reads + called.calls
    # With the fast path an OCALL comes only now and then, to correct the clock.
    exits = clock.ocalls + called.ocalls > reads / 2
    seconds = (clock.added_ns + called.added_ns) / 1e9 if exits else context.added["clock_reads"]
    gain = context.saving(seconds, at_most=True)
    if not (reads and context.matters(gain)):
        return None
    message = "The program reads the clock so often that the runtime's slower reads add up."
    fix, change = _LESS_OFTEN, Change()
    if exits:
        message = "The clock cannot be read inside this enclave, so each read is an OCALL."
    # RDTSC is legal in an enclave only from SGX2 on.
    if exits and context.model.library_os and values["sgx2"] and not values["clock_fast_path"]:
        change = Change({"clock_fast_path": "true"})
        fix = (
            "Use a host that shows the clock's frequency to the enclave: bare metal, or KVM or "
            "VMware set up to. Failing that, read the clock less often."
        )
        from_bill = context.saving(seconds - reads * values["clock_read_ns"] / 1e9)
        gain = (None if context.serial else context.gain(change)) or from_bill
    return Finding(
        id="clock-reads",
        message=message,
        fix=fix,
        evidence=[context.of_process(None, context.rate(reads, "clock reads"))],
        places=context.places.of(lambda use: use.event in ("clock read", *_SYSCALLS), by="calls"),
        options=change.options(),
        gain=gain,
    )
