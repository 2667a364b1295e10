"""What a design's engines would take on an FPGA: Table II of the SSE paper."""

from enclavelab.core.units import KIB
from enclavelab.research.chip.settings import Values
from enclavelab.results.simulation import Area

# Logic elements, from its Section VII-D: an in-order RISC-V core, and a direct-mapped 1 KB cache.
_CORE = 15_000
_CACHE = 6_000
_CACHES = ("engine.l1i_bytes", "engine.l1d_bytes")
_PRICED = {"engine.width": 1, "engine.reorder_buffer": 1, "engine.l1_ways": 1}


def area(values: Values, engines: int) -> Area:
    priced = _PRICED | dict.fromkeys(_CACHES, KIB)
    return Area(
        engines=engines,
        logic_elements=engines * (_CORE + _CACHE * len(_CACHES)),
        left_out=[name for name, value in priced.items() if values[name] != value],
    )
