"""Without EDMM an enclave has a fixed number of slots for threads, and few by default.

It is reported when a process has more than one thread. Gramine's default is 4 slots, of which its
helpers take up to 3, and the SDK's is 1. Without `--manifest` it is only a note, since `configure`
sets the slots.

Fix: raise `sgx.max_threads`, with a margin of a quarter and at least 4.
"""

from enclavelab.core.units import counted
from enclavelab.predict.findings.context import Context
from enclavelab.predict.places import starts_thread
from enclavelab.profiles.sizing import hardware_threads, recorded_cpus, thread_need
from enclavelab.results.finding import Finding


def find(context: Context) -> Finding | None:
    settings, profile, window = context.settings, context.profile, context.enclave.window
    # M:N calling runs any number of threads on a few slots, and EDMM adds slots.
    limited = context.model.thread_slots and settings.calling != "mn"
    if not (limited and profile.processes) or settings.values["edmm"]:
        return None
    need = thread_need(profile, hardware_threads(settings))
    if not (short := context.runtime.slot_shortage(need, settings, context.manifest)):
        return None
    fix = short.fix
    if window and window.design == "thread-per-connection":
        fix += " Threads seem to follow connections, so record the heaviest load that you expect."
    cpus = counted(recorded_cpus(profile), "hardware thread")
    detail = f"{need.recorded:,} threads at the peak, recorded on {cpus}"
    evidence = [context.of_process(need.process, detail)]
    severity = short.severity
    if not context.manifest and need.slots <= context.runtime.most_slots(settings):
        severity, fix = "note", f"{fix} `enclavelab configure` sets the slots by itself."
    places = context.places.of(starts_thread, by="calls", whole=True)
    update = {"severity": severity, "fix": fix, "evidence": evidence, "places": places}
    return short.model_copy(update=update)
