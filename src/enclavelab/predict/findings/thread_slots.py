"""Without EDMM an enclave has a fixed number of thread slots, and few by default."""

from typing import NamedTuple

from enclavelab.core.units import counted
from enclavelab.platforms import Settings
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.sizing import (
    DEFAULT_SLOTS,
    HELPER_THREADS,
    MOST_SLOTS,
    ThreadNeed,
    hardware_threads,
    recorded_cpus,
    thread_need,
)
from enclavelab.results import Evidence, Finding
from enclavelab.runtimes.gramine.keys import MOST_EXITLESS_SLOTS

_SDK_DEFAULT_SLOTS = 1
_LEAST_SPARE = 2


class Shortage(NamedTuple):
    message: str
    fix: str
    breaks: bool


def find(context: Context) -> Finding | None:
    settings, profile = context.settings, context.profile
    # SCONE and M:N calling run any number of threads on a few slots, and EDMM adds slots.
    limited = settings.runtime in ("gramine", "sdk-port") and settings.calling != "mn"
    if not (limited and profile.processes) or settings.values["edmm"]:
        return None
    cpus = hardware_threads(settings)
    need = thread_need(profile, cpus)
    slots = DEFAULT_SLOTS if context.gramine else _SDK_DEFAULT_SLOTS
    if context.manifest:
        short = slot_shortage(need, context.manifest.max_threads or MOST_SLOTS, settings)
    elif need.threads + HELPER_THREADS * context.gramine <= slots:
        return None
    elif context.gramine:
        rest = f"Gramine adds {HELPER_THREADS} of its own, and has {slots} slots by default."
        short = Shortage(f"{_running(need, cpus)} {rest}", _fix(need, settings), True)
    else:
        rest = f"Each needs a slot, and the SDK's default is {slots}."
        fix = f"Set TCSNum to {need.slots - HELPER_THREADS} in Enclave.config.xml."
        short = Shortage(f"{_running(need, cpus)} {rest}", fix, True)
    if short is None:
        return None

    message, fix, breaks = short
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
        severity="error" if breaks else "warning",
    )


def slot_shortage(need: ThreadNeed, slots: int, settings: Settings) -> Shortage | None:
    """What is wrong with `sgx.max_threads = slots`, if anything."""
    spare = slots - need.threads - HELPER_THREADS
    if spare >= _LEAST_SPARE:
        return None
    message = (
        f"{_running(need, hardware_threads(settings))} Gramine adds {HELPER_THREADS} of its own, "
        f"and the manifest has {counted(slots, 'slot')}."
    )
    if spare >= 0:
        message += " Its helpers can overlap, so it may fail now and then."
    return Shortage(message, _fix(need, settings), spare < 0)


def _running(need: ThreadNeed, cpus: int) -> str:
    message = f"The program runs {counted(need.recorded, 'thread')} at once."
    if need.threads > need.recorded:
        message += (
            f" It asks for the core count, so it may run {need.threads:,} on the "
            f"target's {cpus:,} hardware threads."
        )
    return message


def _fix(need: ThreadNeed, settings: Settings) -> str:
    most = MOST_EXITLESS_SLOTS if settings.calling == "exitless" else MOST_SLOTS
    if need.threads + HELPER_THREADS > most:
        return f"Run fewer threads: sgx.max_threads can be at most {most}."
    fix = f"Set sgx.max_threads = {min(need.slots, most)}, which leaves a margin."
    if need.threads > need.recorded:
        fix += " Or fix the pool's size, as OMP_NUM_THREADS or GOMAXPROCS does."
    return fix
