"""Bringing scores of any unit and sign to the scale that the process expects."""

import numpy as np

from enclavelab.tuning.surrogate.process import Floats

TOP = 2.5
"""Where the best score lands. A typical one lands at 0."""


class Warp:
    """A rising function that draws in the low tail, so that a few disasters do not dominate."""

    def __init__(self, scores: Floats, typical: Floats) -> None:
        # Effects on a rate or a time multiply, and its noise grows with it. A root evens out both.
        self._root = bool(scores.min() >= 0 or scores.max() <= 0)
        scores = self._evened(scores)
        low, self._middle = np.quantile(self._evened(typical), [0.25, 0.5])
        self._unit = max(scores.max() - self._middle, (self._middle - low) / 4)
        self._unit = self._unit or np.ptp(scores) or 1.0

    def __call__(self, scores: Floats) -> Floats:
        z = (self._evened(scores) - self._middle) / self._unit
        return np.asarray(TOP * np.where(z < 0, -np.log1p(np.abs(z)), z))

    def _evened(self, scores: Floats) -> Floats:
        return np.sign(scores) * np.sqrt(np.abs(scores)) if self._root else scores
