"""Multiple independent runs (SGXTuner, section 6.2), each with its own start and temperature."""

from collections.abc import Mapping
from typing import ClassVar

from enclavelab.tuning.strategies.annealing.chains import Chains
from enclavelab.tuning.strategies.options import whole

_PAPERS_WORKERS = 3


class IndependentRuns(Chains):
    OPTIONS: ClassVar[Mapping[str, str]] = {
        **Chains.OPTIONS,
        "workers": "The independent runs. By default one for each node, and at least 3.",
    }

    def _count(self) -> int:
        return whole(self.setup.options, "workers", max(self.setup.slots, _PAPERS_WORKERS))


STRATEGY = IndependentRuns
