"""What a mapping is for, judged by its size and flags."""

import mmap

from enclavelab.core.units import MIB
from enclavelab.profiles.summary import Mapping

ARENA_BYTES = 64 * MIB
_MAP_NORESERVE = 0x4000
_ARENA_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
# What glibc gives a thread under Linux's usual limit. The cost model draws the same line.
_DEFAULT_STACK_BYTES = 8 * MIB


def is_arena(mapping: Mapping) -> bool:
    """glibc asks for twice an arena's size, and gives back what is not aligned."""
    sized = mapping.bytes in (ARENA_BYTES, 2 * ARENA_BYTES)
    return sized and mapping.protection == 0 and mapping.flags == _ARENA_FLAGS


def is_stack(mapping: Mapping) -> bool:
    return bool(mapping.flags & mmap.MAP_STACK)


def is_default_stack(mapping: Mapping) -> bool:
    """One whose size the runtime will choose, since the program did not."""
    return is_stack(mapping) and mapping.bytes >= _DEFAULT_STACK_BYTES


def is_lazy(mapping: Mapping) -> bool:
    """With EDMM, its pages are added only when they are touched."""
    return bool(mapping.flags & _MAP_NORESERVE)
