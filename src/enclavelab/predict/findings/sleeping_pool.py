"""In a VM, threads often sleep between pieces of work, and wake each other through a futex.

Fix: have them spin while idle. For OpenMP, set `OMP_WAIT_POLICY=ACTIVE`. The gain is at most that
of no wake-ups between virtual processors.
"""

from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen

ONLY_IN_A_VM = True

_OPENMP = ("libgomp", "libomp", "libiomp")


def find(context: Context) -> Finding | None:
    wakes = context.enclave.overhead.cross_wakes
    if not (wakes and context.syscalls("futex").calls >= wakes):
        return None
    # Spinning turns the CPU time that it saves, and more, into waiting.
    gain = context.saving(context.added["cross_wakes"], at_most=True)
    gain = gain.model_copy(update={"cpu_seconds": 0})
    if not context.matters(gain):
        return None
    pools = [
        file.path
        for file in context.profile.files
        if file.mapped and file.path.rpartition("/")[2].startswith(_OPENMP)
    ]
    fix = "Have idle threads spin for a while before they sleep, or hand over larger pieces"
    if pools:
        fix = "Keep idle threads spinning, with OMP_WAIT_POLICY=ACTIVE"
    return Finding(
        id="sleeping-pool",
        message="Threads sleep between pieces of work, and are woken from other vCPUs.",
        fix=f"{fix}. Spinning needs a vCPU for each thread.",
        evidence=[
            seen("syscall", "futex", f"{round(wakes):,} wake-ups of another vCPU"),
            *(seen("library", path, "it has a pool of threads") for path in pools),
        ],
        places=context.places.of(syscalls=["futex"], by="calls"),
        gain=gain,
    )
