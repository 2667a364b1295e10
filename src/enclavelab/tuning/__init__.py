"""Searching for the best configuration of a job, or of any function."""

from typing import TYPE_CHECKING

from enclavelab.tuning.optimizing import Optimum, optimize
from enclavelab.tuning.search.trials import Budget

if TYPE_CHECKING:
    from enclavelab.tuning.tuning import tune

__all__ = ["Budget", "Optimum", "optimize", "tune"]


def __getattr__(name: str) -> object:
    """`tune` brings in the backends and Optuna, which `optimize` can do without."""
    if name == "tune":
        from enclavelab.tuning.tuning import tune

        return tune
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
