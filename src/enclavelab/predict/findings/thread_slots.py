"""Without EDMM an enclave has a fixed number of thread slots, and few by default."""

from enclavelab.core.units import counted
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.results import Evidence, Finding
from enclavelab.sizing import (
    DEFAULT_SLOTS,
    HELPER_THREADS,
    MOST_SLOTS,
    ThreadNeed,
    hardware_threads,
    thread_need,
)
from enclavelab.sizing.threads import recorded_cpus

_SDK_DEFAULT_SLOTS = 1
_MOST_EXITLESS_SLOTS = 1024


def find(context: Context) -> Finding | None:
    settings, profile = context.settings, context.profile
    # SCONE and M:N calling run any number of threads on a few slots, and EDMM adds slots.
    limited = settings.runtime in ("gramine", "sdk-port") and settings.calling != "mn"
    if not (limited and profile.processes) or settings.values["edmm"]:
        return None
    cpus = hardware_threads(settings)
    need = thread_need(profile, cpus)
    free = DEFAULT_SLOTS - HELPER_THREADS if context.gramine else _SDK_DEFAULT_SLOTS
    if need.threads <= free:
        return None

    message = f"The program runs {need.recorded:,} threads at once"
    if need.threads > need.recorded:
        message += (
            f". It asks for the core count, so it may run {need.threads:,} on the "
            f"target's {cpus:,} hardware threads"
        )
    if context.gramine:
        message += (
            f". Gramine adds {HELPER_THREADS} of its own, and has {DEFAULT_SLOTS} slots by default."
        )
    else:
        message += f". Each needs a slot, and the SDK's default is {_SDK_DEFAULT_SLOTS}."
    fix = _fix(context, need)
    window = context.enclave.window
    if window and window.design == "thread-per-connection":
        fix += " Threads seem to follow connections, so record the heaviest load that you expect."
    return Finding(
        id="thread-slots",
        message=message,
        fix=fix,
        evidence=[
            Evidence(
                kind="process",
                name=footprint.program(context, need.process),
                detail=f"{need.recorded:,} threads at the peak, recorded on "
                + counted(recorded_cpus(profile), "hardware thread"),
            )
        ],
        breaks=True,
    )


def _fix(context: Context, need: ThreadNeed) -> str:
    if not context.gramine:
        return f"Set TCSNum to {need.slots - HELPER_THREADS} in Enclave.config.xml."
    most = _MOST_EXITLESS_SLOTS if context.settings.calling == "exitless" else MOST_SLOTS
    if need.threads + HELPER_THREADS > most:
        return f"Run fewer threads: sgx.max_threads can be at most {most}."
    fix = f"Set sgx.max_threads = {min(need.slots, most)}, which leaves a margin."
    if need.threads > need.recorded:
        fix += " Or fix the pool's size, as OMP_NUM_THREADS or GOMAXPROCS does."
    return fix
