"""A many-core chip, with and without Security Service Engines."""

from enclavelab.simulation.designs import DESIGNS
from enclavelab.simulation.paper import simulate_paper
from enclavelab.simulation.simulating import simulate

__all__ = ["DESIGNS", "simulate", "simulate_paper"]
