"""How much memory and how many threads a recorded program needs on the target machine."""

from enclavelab.profiles.sizing.arenas import Arenas, malloc_arenas
from enclavelab.profiles.sizing.mappings import ARENA_BYTES
from enclavelab.profiles.sizing.memory import (
    Enclave,
    MemoryNeed,
    enclave_for,
    largest_reservation,
    manifest_size,
    memory_need,
)
from enclavelab.profiles.sizing.threads import (
    DEFAULT_SLOTS,
    HELPER_THREADS,
    MOST_SLOTS,
    ThreadNeed,
    hardware_threads,
    peak_threads,
    thread_need,
    threads_per_cpu,
)

__all__ = [
    "ARENA_BYTES",
    "DEFAULT_SLOTS",
    "HELPER_THREADS",
    "MOST_SLOTS",
    "Arenas",
    "Enclave",
    "MemoryNeed",
    "ThreadNeed",
    "enclave_for",
    "hardware_threads",
    "largest_reservation",
    "malloc_arenas",
    "manifest_size",
    "memory_need",
    "peak_threads",
    "thread_need",
    "threads_per_cpu",
]
