"""Simulating a chip."""

from enclavelab.research.chip import simulate, simulate_paper

__all__ = ["simulate", "simulate_paper"]
