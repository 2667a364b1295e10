"""From what the chip model counted to a result, with its engines' area."""

from collections.abc import Mapping
from typing import Any

from enclavelab.core.units import KIB
from enclavelab.research.chip.cases import ChipCase
from enclavelab.research.chip.designs import SOFTWARE, WITH_ENGINES
from enclavelab.research.chip.settings import Values
from enclavelab.results.simulation import Area, Misses, Result

_PS_PER_SECOND = 1e12
_AS_COUNTED = (
    *("workers", "throughput", "requests", "calls", "crossings", "context_switches"),
    *("instructions", "accesses", "memory"),
)
_KINDS = ("cold", "capacity", "sharing", "upgrade", "inclusion")
# Logic elements, from the SSE paper's Section VII-D: an in-order RISC-V core, and a
# direct-mapped 1 KB cache.
_CORE = 15_000
_CACHE = 6_000
_CACHES = ("engine.l1i_bytes", "engine.l1d_bytes")
_PRICED = {"engine.width": 1, "engine.reorder_buffer": 1, "engine.l1_ways": 1}


def result_of(case: ChipCase, outcome: Mapping[str, Any]) -> Result:
    memory = outcome["memory"]

    def of_a_worker(picoseconds: int) -> float:
        return float(picoseconds / outcome["busy_workers"] / _PS_PER_SECOND)

    return Result(
        **{name: outcome[name] for name in _AS_COUNTED},
        workload=case.workload.name,
        boundary=case.workload.boundary,
        design=case.design,
        unit=case.workload.unit,
        breakdown={cause: of_a_worker(time) for cause, time in outcome["split"].items()},
        worker_seconds=of_a_worker(outcome["worker_ps"]),
        lock_wait_seconds=of_a_worker(outcome["lock_wait_ps"]),
        seconds=outcome["elapsed_ps"] / _PS_PER_SECOND,
        workers_asked=case.workers,
        cluster=int(case.values["software.cluster"]) if case.design.startswith(SOFTWARE) else None,
        point=case.point,
        misses=_misses(memory),
        mesh=memory["mesh"],
        dram=memory["dram"],
        area=area(case.values, outcome["engines"]) if case.design in WITH_ENGINES else None,
    )


def _misses(memory: Mapping[str, Any]) -> Misses:
    def total(counter: str, *caches: str) -> int:
        return sum(memory[who][cache][counter] for who in ("cores", "engines") for cache in caches)

    return Misses(
        **{kind: total(kind, "l1i", "l1d") for kind in _KINDS},
        l1i=total("misses", "l1i"),
        l1d=total("misses", "l1d"),
        l2=memory["l2"]["misses"],
    )


def area(values: Values, engines: int) -> Area:
    """What the engines would take on an FPGA: Table II of that paper."""
    priced = _PRICED | dict.fromkeys(_CACHES, KIB)
    return Area(
        engines=engines,
        logic_elements=engines * (_CORE + _CACHE * len(_CACHES)),
        left_out=[name for name, value in priced.items() if values[name] != value],
    )
