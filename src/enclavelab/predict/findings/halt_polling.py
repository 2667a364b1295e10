"""The VM's virtual processors often halt for under 200 µs, and waking one is slow.

With `--rate`, it is also reported if polling would take a tenth off the median latency.

Fix: load the guest's `cpuidle-haltpoll` driver, which keeps the host's cores busier. The gain is
that of `idle_poll_ns=200us`, or at a low rate of 2 or 20 ms.
"""

from enclavelab.core.units import format_rate
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, Gain

ONLY_IN_A_VM = True

# The first is the default of the kernel's guest_halt_poll_ns.
_POLLS_US = (200, 2_000, 20_000)


def find(context: Context) -> Finding | None:
    if context.values["idle_poll_ns"]:
        return None
    halts = context.enclave.overhead.halts
    lost = context.saving(context.waking_seconds, at_most=True)
    # A server that never rests at its peak halts between requests at a lower rate.
    poll_us, p50_ratio = _for_latency(context)
    if not (p50_ratio or (halts and context.matters(lost))):
        return None
    gain = context.gain(_polling(poll_us))
    # Polling spends CPU time that the replay does not count, so only time gained is a gain.
    gain = gain and gain.model_copy(update={"cpu_seconds": 0, "p50_ratio": p50_ratio})
    if not (gain and context.matters(gain)):
        return None
    halted = f"{round(halts):,} halts of a vCPU"
    if context.arrivals and p50_ratio:
        halted = f"idle between requests, at {format_rate(context.arrivals)} a second"
    longer = f", with guest_halt_poll_ns at {poll_us * 1000}" * (poll_us != _POLLS_US[0])
    return Finding(
        id="halt-polling",
        message="The program often sleeps briefly, and each time its vCPU halts and is woken.",
        fix="Have idle vCPUs poll first: `modprobe cpuidle-haltpoll force=1` in a guest on KVM"
        f"{longer}. That keeps host cores busier, and would speed up a plain VM too.",
        evidence=[context.of_process(context.profile.processes[0], halted)],
        options=_polling(poll_us).options(),
        gain=gain,
    )


def _polling(microseconds: int) -> Change:
    return Change({"idle_poll_ns": f"{microseconds}us"})


def _for_latency(context: Context) -> tuple[int, float | None]:
    """The shortest poll that gains half of what any does at the given rate, and its `p50_ratio`."""
    ratios = {us: ratio for us in _POLLS_US if (ratio := context.p50_ratio(_polling(us)))}
    best = min(ratios.values(), default=1)
    if not context.matters(Gain(p50_ratio=(1 + best) / 2)):
        return _POLLS_US[0], None
    return next(each for each in ratios.items() if each[1] <= (1 + best) / 2)
