"""Each child process is an enclave of its own, built from nothing."""

from collections import Counter

from enclavelab.core.units import counted, format_seconds, format_size
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.results import Evidence, Finding

_MOST_EVIDENCE = 5


def find(context: Context) -> Finding | None:
    forks = footprint.forks(context)
    if not (context.in_enclave and forks):
        return None
    if context.manifest and context.manifest.flag("sys.disallow_subprocesses"):
        return Finding(
            id="fork",
            message=f"The manifest disallows the {counted(forks, 'process', 'processes')} that "
            "the program starts. They are priced here, but each attempt will fail.",
            fix="Remove sys.disallow_subprocesses, unless the program does without them.",
            evidence=_evidence(context),
        )
    started = f"The program starts {counted(forks, 'process', 'processes')}"
    fix = "Do that work in threads or library calls."
    if context.enclave.window and not context.added["fork"]:
        fix = "Run the server as one process, with threads if it has them."
    if context.settings.runtime == "sdk-port":
        return Finding(
            id="fork",
            message=f"{started}, and an SDK enclave cannot fork.",
            fix=f"{fix} Or leave it to the untrusted part.",
            evidence=_evidence(context),
            severity="error",
        )

    enclave, alive = footprint.priced_enclave(context), context.profile.sizing.peak_processes
    edmm, seconds = context.settings.values["edmm"], context.added["fork"]
    # A server's workers are forked before its load, as part of its start-up.
    early = min(max(forks * enclave.build_seconds - seconds, 0), footprint.loading_seconds(context))
    message = (
        f"{started}. Each is a new enclave, which takes {format_seconds(enclave.build_seconds)} "
        "to build, and then gets a copy of its parent's memory"
    )
    message += f": {format_seconds(seconds)} in all." if seconds and not early else "."
    if not edmm:
        message += (
            f" With {alive:,} alive at once, they need {footprint.times(alive, enclave.bytes)} = "
            f"{format_size(alive * enclave.bytes)} of EPC, RAM and swap."
        )
    if context.gramine:
        fix += (
            " If the children are not needed, as when a library only probes the system, "
            "sys.disallow_subprocesses = true makes fork fail at once."
        )
        if footprint.edmm_gain(context):
            fix += f" If they are, {footprint.EDMM_KEYS} builds each enclave sooner."
    else:
        fix += " Otherwise SCONE needs SCONE_FORK=1."
    return Finding(
        id="fork",
        message=message,
        fix=fix,
        evidence=_evidence(context),
        gain=context.saving(
            seconds,
            startup_seconds=early,
            memory_bytes=0 if edmm else (alive - 1) * enclave.bytes,
            at_most=True,
        ),
    )


def _evidence(context: Context) -> list[Evidence]:
    processes = context.profile.processes
    pairs = Counter(
        (footprint.program(context, processes[child.parent]), footprint.program(context, child))
        for child in processes
        if child.parent is not None
    )
    return [
        Evidence(
            kind="process",
            name=child,
            detail=f"{'forks' if parent == child else f'started by {parent}'} "
            + ("once" if count == 1 else f"{count:,} times"),
        )
        for (parent, child), count in pairs.most_common(_MOST_EVIDENCE)
    ]
