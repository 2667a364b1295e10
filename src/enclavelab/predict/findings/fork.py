"""The program starts child processes, and each is a new enclave that is built from nothing.

Occlum's processes share one enclave, so this cost does not arise there. Under a runtime that cannot
fork, it is an error.

Fix: use threads, or forbid children with `sys.disallow_subprocesses`.
"""

from collections import Counter

from enclavelab.core.units import counted, format_seconds, format_size, times
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.predict.places import starts_process
from enclavelab.results.finding import Evidence, Finding, seen

_MOST_EVIDENCE = 5


def find(context: Context) -> Finding | None:
    forks = footprint.forks(context)
    if not forks or context.model.shares_enclave:
        return None
    places = context.places.of(starts_process, by="calls", whole=True)
    if context.manifest and context.manifest.forbids_children:
        return Finding(
            id="fork",
            message=f"The manifest disallows the {counted(forks, 'process', 'processes')} that "
            "the program starts. They are priced here, but each attempt will fail.",
            fix=context.hint("fork: forbidden").strip(),
            evidence=_evidence(context),
            places=places,
        )
    started = f"The program starts {counted(forks, 'process', 'processes')}"
    fix = "Do that work in threads or library calls."
    if context.enclave.window and not context.added["fork"]:
        fix = "Run the server as one process, with threads if it has them."
    if _entry_script(context):
        fix = (
            "If the image's entry script starts them, and the program can do without it, skip it "
            f"with --entrypoint PROGRAM. Otherwise: {fix[0].lower()}{fix[1:]}"
        )
    if not context.model.forks:
        return Finding(
            id="fork",
            message=f"{started}, and {context.model.title} cannot fork.",
            fix=f"{fix} Or leave it to the untrusted part.",
            evidence=_evidence(context),
            places=places,
            severity="error",
        )

    enclave, alive = footprint.priced_enclave(context), context.profile.sizing.peak_processes
    edmm, seconds = context.values["edmm"], context.added["fork"]
    # A server's workers are forked before its load, as part of its start-up.
    early = min(max(forks * enclave.build_seconds - seconds, 0), footprint.loading_seconds(context))
    message = (
        f"{started}. Each is a new enclave, which takes {format_seconds(enclave.build_seconds)} "
        "to build, and then gets a copy of its parent's memory"
    )
    message += f": {format_seconds(seconds)} in all." if seconds and not early else "."
    if not edmm:
        message += (
            f" With {alive:,} alive at once, they need {times(alive, enclave.bytes)} = "
            f"{format_size(alive * enclave.bytes)} of EPC, RAM and swap."
        )
    fix += context.hint("fork")
    if by_edmm := footprint.edmm_fix(context):
        fix += f" If they are, {by_edmm[0]} builds each enclave sooner."
    return Finding(
        id="fork",
        message=message,
        fix=fix,
        evidence=_evidence(context),
        places=places,
        gain=context.saving(
            seconds,
            in_forks=seconds,
            startup_seconds=early,
            memory_bytes=0 if edmm else (alive - 1) * enclave.bytes,
            at_most=True,
        ),
    )


def _entry_script(context: Context) -> str | None:
    run = context.profile.run
    return run.executable if run.entry_words and run.executable.endswith(".sh") else None


def _evidence(context: Context) -> list[Evidence]:
    processes, script = context.profile.processes, _entry_script(context)

    def starter(index: int) -> str:
        """A process is known by its last program, and the first was the script before that."""
        last = context.program(processes[index])
        was_script = script and script != last and processes[index].parent is None
        return f"{script} or {last}" if was_script else last

    pairs = Counter(
        (starter(child.parent), context.program(child))
        for child in processes
        if child.parent is not None
    )
    return [
        seen(
            "process",
            child,
            f"{'forks' if parent == child else f'started by {parent}'} "
            + ("once" if count == 1 else f"{count:,} times"),
        )
        for (parent, child), count in pairs.most_common(_MOST_EVIDENCE)
    ]
