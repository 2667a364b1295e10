"""Searching for the best configuration of a job, or of any function."""

from enclavelab.tuning.optimizing import Optimum, optimize
from enclavelab.tuning.search import Budget

__all__ = ["Budget", "Optimum", "optimize"]
