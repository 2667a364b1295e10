"""vCPUs that halt for a moment, again and again."""

from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding

ONLY_IN_A_VM = True

# The default of the kernel's guest_halt_poll_ns.
_POLLING = Change({"idle_poll_ns": "200us"})


def find(context: Context) -> Finding | None:
    halts = context.enclave.overhead.halts
    lost = context.saving(context.waking_seconds, at_most=True)
    if context.values["idle_poll_ns"] or not (halts and context.matters(lost)):
        return None
    gain = context.gain(_POLLING)
    # Polling spends CPU time that the replay does not count, so only time gained is a gain.
    gain = gain and gain.model_copy(update={"cpu_seconds": 0})
    if not (gain and context.matters(gain)):
        return None
    halted = f"{round(halts):,} halts of a vCPU"
    return Finding(
        id="halt-polling",
        message="The program often sleeps briefly, and each time its vCPU halts and is woken.",
        fix="Have idle vCPUs poll first: `modprobe cpuidle-haltpoll force=1` in a guest on KVM. "
        "That keeps host cores busier, and would speed up a plain VM too.",
        evidence=[context.of_process(context.profile.processes[0], halted)],
        options=_POLLING.options(),
        gain=gain,
    )
