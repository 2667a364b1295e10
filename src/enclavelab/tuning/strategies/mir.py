"""Multiple independent runs of `seqsa` (SGXTuner, section 6.2), each with its own start and
temperature. It suits a space with several separate peaks. The runs share the budget.

One run starts from the starting configuration, and the others from random ones. Each has its own
stopping rules, and the search ends when all have ended.
"""

from collections.abc import Mapping
from typing import ClassVar

from enclavelab.tuning.strategies.interface import whole
from enclavelab.tuning.strategies.seqsa import Sequential

_PAPERS_WORKERS = 3


class IndependentRuns(Sequential):
    OPTIONS: ClassVar[Mapping[str, str]] = {
        **Sequential.OPTIONS,
        "workers": "The independent runs. By default one for each node, and at least 3.",
    }

    def _count(self) -> int:
        return whole(self.setup.options, "workers", max(self.setup.slots, _PAPERS_WORKERS))


STRATEGY = IndependentRuns
