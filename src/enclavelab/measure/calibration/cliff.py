"""Finding the EPC's size: the memory beyond which a sweep of its pages begins to fault."""

from collections.abc import Callable

from enclavelab.core.units import MIB

SMALLEST_BYTES = 16 * MIB

# Several times a miss in every cache, and a small part of an EPC fault.
_FAULTING_NS = 1500
_GROWTH = 4
_PRECISION = 0.02


def find_cliff(page_ns: Callable[[int], float], most_bytes: int) -> tuple[int, int | None]:
    """The largest size that was seen to fit, and the smallest that did not, if there is one."""

    def faults(size: int) -> bool:
        # Noise only adds time, so one quick sweep settles it, and a slow one is tried again.
        return all(page_ns(size) > _FAULTING_NS for _ in range(2))

    fits, size = 0, min(2 * SMALLEST_BYTES, most_bytes)
    while not faults(size):
        if size == most_bytes:
            return size, None
        fits, size = size, min(size * _GROWTH, most_bytes)
    while size - fits > max(MIB, _PRECISION * size):
        middle = (fits + size) // 2
        fits, size = (fits, middle) if faults(middle) else (middle, size)
    return fits, size
