"""Sequential simulated annealing (SGXTuner, section 6.1): one trial at a time."""

from enclavelab.tuning.strategies.mir import Chains


class Sequential(Chains):
    def _count(self) -> int:
        return 1


STRATEGY = Sequential
