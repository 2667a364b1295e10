"""The part of a footprint that is the process itself."""

from enclavelab.core.units import KIB

PROCESS_BYTES = 2400 * KIB
"""Resident in `enclavelab-workloads` before it makes any data: code, libraries and stack."""
_LEAST_BYTES = 64 * KIB


def data_bytes(footprint: int) -> int:
    """What is left of a footprint for data."""
    return max(footprint - PROCESS_BYTES, _LEAST_BYTES)
