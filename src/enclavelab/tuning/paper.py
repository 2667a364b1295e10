"""SGXTuner's comparison of strategies."""

from enclavelab.research.contest import compare_strategies
from enclavelab.research.tuner_paper.experiment import replay_paper

__all__ = ["compare_strategies", "replay_paper"]
