"""Threads wait by calling `sched_yield` over and over, and each call leaves the enclave.

Fix: block on a lock or a condition, use fewer threads, or have Gramine mock the call. The gain is
that of the setting `mock_yield`. With several threads it is a bound, since a waiting thread spins
for as long either way.
"""

from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen

_MOCK = Change({"mock_yield": "true"})
# Libraries whose idle threads are known to yield, and what limits those threads.
_POOLS = {
    "openblas": "OPENBLAS_NUM_THREADS",
    "libomp": "OMP_NUM_THREADS",
    "libiomp": "OMP_NUM_THREADS",
}


def find(context: Context) -> Finding | None:
    line = context.syscalls("sched_yield")
    if not (line.ocalls and context.matters(context.saving(line.added_ns / 1e9))):
        return None
    gain = context.gain(_MOCK)
    if gain and not context.serial:
        # A thread that yields until another is done spins for as long, however cheap each turn.
        gain = gain.model_copy(update={"at_most": True})
    pools = {
        file.path: variable
        for file in context.profile.files
        for library, variable in _POOLS.items()
        if file.mapped and library in file.path.rpartition("/")[2]
    }
    fix = "Wait on a lock or a condition instead."
    if pools:
        fix = f"Use fewer threads, with {' and '.join(sorted(set(pools.values())))}."
    if mock := context.runtime.assignment("mock_yield", True):
        fix += f" Or make the call free: {mock} in the manifest, if each thread has a core."
    return Finding(
        id="yield-loop",
        message="The program loops on sched_yield, and each call leaves the enclave.",
        fix=fix,
        evidence=[
            seen("syscall", "sched_yield", context.rate(line.calls, "calls")),
            *(seen("library", path, "its idle threads yield") for path in pools),
        ],
        places=context.places.of(syscalls=["sched_yield"], by="calls"),
        options=_MOCK.options() if mock else [],
        gain=gain,
    )
