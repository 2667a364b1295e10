"""How much memory and how many threads a recorded program needs."""

from enclavelab.profiles.sizing import enclave_for, malloc_arenas, memory_need, thread_need

__all__ = ["enclave_for", "malloc_arenas", "memory_need", "thread_need"]
