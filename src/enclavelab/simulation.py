"""Simulating a chip."""

from enclavelab.research.chip import simulate

__all__ = ["simulate"]
