"""A many-core chip, with and without Security Service Engines."""

from enclavelab.research.chip.designs import DESIGNS
from enclavelab.research.chip.paper import simulate_paper
from enclavelab.research.chip.simulating import simulate

__all__ = ["DESIGNS", "simulate", "simulate_paper"]
