"""What the enclave's Linux runs on, which decides whether the clock can be read inside.

Gramine reads the clock with RDTSC only if CPUID gives that counter's frequency: in the processor's
own leaves, or in leaf 0x40000010 of KVM or VMware (`init_tsc` in its `linux-sgx/pal_misc.c`).
"""

from collections.abc import Mapping

FAST_CLOCK = "clock_fast_path"
HAS_FAST_CLOCK = {
    "bare-metal": True,
    "vm-with-tsc": True,
    "azure": False,
    "hyper-v": False,
    "qemu": False,
}


def decided_by(host: str, values: Mapping[str, float]) -> dict[str, float]:
    """The settings that a host decides. Before SGX2, the processor may forbid RDTSC on any host."""
    is_fast = HAS_FAST_CLOCK[host]
    if not values["sgx"] or (is_fast and not values["sgx2"]):
        return {}
    return {FAST_CLOCK: float(is_fast)}
