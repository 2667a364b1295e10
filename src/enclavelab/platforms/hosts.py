"""What the enclave's Linux runs on, which decides whether the clock can be read inside.

Gramine reads the clock with RDTSC only if CPUID gives that counter's frequency: in the processor's
own leaves, or in leaf 0x40000010 of KVM or VMware (`init_tsc` in its `linux-sgx/pal_misc.c`).
"""

from collections.abc import Mapping
from typing import NamedTuple

FAST_CLOCK = "clock_fast_path"


class Host(NamedTuple):
    description: str
    has_fast_clock: bool


HOSTS = {
    "bare-metal": Host("A machine with no hypervisor.", True),
    "vm-with-tsc": Host(
        "A guest of KVM or VMware that is shown an invariant time-stamp counter and its frequency.",
        True,
    ),
    "azure": Host("A virtual machine in Azure, which is a guest of Hyper-V.", False),
    "hyper-v": Host("A guest of Hyper-V.", False),
    "qemu": Host("A guest of QEMU with its default processor flags.", False),
}


def decided_by(host: str, values: Mapping[str, float]) -> dict[str, float]:
    """The settings that a host decides. Before SGX2, the processor may forbid RDTSC on any host."""
    is_fast = HOSTS[host].has_fast_clock
    if not values["sgx"] or (is_fast and not values["sgx2"]):
        return {}
    return {FAST_CLOCK: float(is_fast)}
