"""Findings: what in a profile will break or slow the program, and what a fix gains.

Each module here that has a function `find(context) -> Finding | None` is one finding. Its id is
the module's name with hyphens. It is looked for only in an enclave, unless the module sets
`ALSO_IN_A_VM` or `ONLY_IN_A_VM`. Its docstring is its entry in the reference: when it is reported,
the fix, and what the gain is.

`context.saving` turns a part of the bill into a gain, and `context.matters` applies the threshold.
`context.gain` replays the profile under other settings, so call it only once the bill shows that
the finding applies. `context.places.of` gives the lines that make the events in question. Ask
`context.model` what the runtime can do, and `context.runtime` how it spells a setting. A sentence
that only one runtime needs goes in that runtime's `hints`.
"""

from collections.abc import Callable
from functools import cache

from enclavelab.core.discovery import modules_with
from enclavelab.predict.findings.context import Context
from enclavelab.results import Finding, Gain


def find_all(context: Context) -> list[Finding]:
    """Those that break the program first, then the largest gain first.

    `predict` and `advise` list what will break or slow a program, under the runtime and the options
    in use. A healthy program gets none. The keys below are Gramine's, and other runtimes get their
    own.

    A fix that only saves time is listed if it saves 5% of the run time or of the CPU time, and for
    a batch job also 0.2 s. A setting that saves CPU time but lengthens the run is not suggested.
    EDMM is suggested only if it gains overall and does not slow a server by 5%. It means
    `sgx.edmm_enable` together with `sgx.use_exinfo`, without which Gramine ends the program when it
    touches a page that is added lazily.

    Each gain is predicted for its fix alone, so gains do not add up.

    Threads and arenas are counted for the target's `--cores`. A program that asks for the number of
    processors, and then runs at least that many threads, is taken to add threads for each further
    one. That is a guess, and it overestimates a fixed pool such as Node's.
    """
    found = (find(context) for find in finders(context.in_enclave).values())
    return sorted(filter(None, found), key=_urgency, reverse=True)


@cache
def finders(in_enclave: bool = True) -> dict[str, Callable[[Context], Finding | None]]:
    modules = modules_with(__name__, "find").items()
    return {
        name: module.find
        for name, module in modules
        if hasattr(module, "ALSO_IN_A_VM") or hasattr(module, "ONLY_IN_A_VM") != in_enclave
    }


def _urgency(finding: Finding) -> tuple[bool, float, float, int]:
    gain = finding.gain or Gain()
    return finding.breaks, gain.seconds + gain.startup_seconds, gain.cpu_seconds, gain.memory_bytes
