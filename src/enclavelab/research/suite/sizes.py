"""Sizes that follow the EPC, whatever its size."""

from enclavelab.core.units import MIB, PAGE_BYTES

# SGXGauge's hash join takes 61, 91 and 122 MB of a 92 MB EPC.
_SHARE_OF_EPC = {"low": 2 / 3, "medium": 1.0, "high": 4 / 3}

SIZES = tuple(_SHARE_OF_EPC)
PAPER_SIZES = tuple(f"paper-{size}" for size in SIZES)
ALL_SIZES = (*SIZES, *PAPER_SIZES)
QUICK_SIZES = ("high",)
QUICK_EPC_BYTES = 16 * MIB


def footprint(size: str, epc_bytes: int) -> int:
    """The bytes that 'low', 'medium' or 'high' asks for, in whole pages."""
    return max(1, round(_SHARE_OF_EPC[size] * epc_bytes / PAGE_BYTES)) * PAGE_BYTES


def streaming_seconds(size: int, passes: int) -> float:
    """Roughly how long it takes to fill and check so many bytes, and to pass over them."""
    return 0.01 + size / 1e9 + passes * size / 15e9
