"""Measuring a job on backends."""

from enclavelab.measure import measure

__all__ = ["measure"]
