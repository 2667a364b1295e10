"""NPB's UA, whose threads meet at OpenMP's barriers.

Threads that wake each other are predicted too fast, and the more so the more vCPUs there are. The
model has no contention between vCPUs. Only the high end of the range allows for it, and that end
was chosen to hold `tdx-npb-ua-*`.

The stand-in meets barriers as often as [NPB 3.4](https://github.com/LLNL/NPB) does, whose class C
calls `GOMP_parallel` 998 times and `GOMP_barrier` 74 times in five time steps. That count set it,
and the published slowdown did not.
"""

from functools import partial

from enclavelab.jobs import Job, Target
from validation.reproduction import Reproduction, compiled, guest

_ELEMENTS = 32_000
_OPERATIONS_A_STEP = _ELEMENTS * 125 * 11
"""As UA counts them: each point is advanced once by convection, and ten times by diffusion."""
_MOST_SPINNING = 2
"""With more threads than cores, libgomp stops spinning and sleeps."""


def _job(threads: int, policy: str, steps: int) -> Job:
    recorded = min(threads, _MOST_SPINNING) if policy == "active" else threads
    program = compiled("barriers.c", "-O2", "-fopenmp")
    return Job(
        target=Target(
            command=(program, str(_ELEMENTS * recorded // threads), str(steps)),
            env={"OMP_NUM_THREADS": str(recorded), "OMP_WAIT_POLICY": policy},
        )
    )


def _case(vm: str, threads: int, policy: str) -> Reproduction:
    case = f"{vm}-npb-ua-t{threads}-{policy}"
    differs = (
        "A stand-in on libgomp for one time step. How often its threads meet decides the answer: "
        "200 parallel regions and 15 barriers a step, counted in NPB 3.4. Its loops are all alike."
    )
    if policy == "active":
        differs += " Only two of the threads are run, since each needs a core to spin on."
    return Reproduction(
        case,
        partial(_job, threads, policy, 1),
        guest(case, threads),
        _OPERATIONS_A_STEP,
        needs=("cc",),
        differs=differs,
        setup=partial(_job, threads, policy, 0),
        at_published_speed=True,
        emulate=False,
        in_view=True,
    )


REPRODUCTIONS = [
    _case(vm, threads, policy)
    for vm in ("tdx", "snp")
    for threads, policy in ((1, "passive"), (8, "passive"), (8, "active"), (32, "passive"))
]
