"""SGXTuner's comparison of strategies."""

from enclavelab.research.contest import compare_strategies

__all__ = ["compare_strategies"]
