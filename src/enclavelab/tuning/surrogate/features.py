"""What the process is shown of a point: where it lies, and what a prior guesses there."""

import numpy as np

from enclavelab.tuning.strategies.interface import Prior
from enclavelab.tuning.surrogate.grid import Grid, Rows
from enclavelab.tuning.surrogate.process import Floats, Inputs
from enclavelab.tuning.surrogate.warping import TOP, Warp

_SURVEYED = 2000


class Features:
    def __init__(self, grid: Grid, prior: Prior | None, random: np.random.Generator) -> None:
        self.grid = grid
        self._guide: tuple[Prior, Warp] | None = None
        if prior is not None:
            guesses = prior(grid.scatter(_SURVEYED, random))
            guesses = guesses[np.isfinite(guesses)]
            if len(guesses):
                self._guide = prior, Warp(guesses, guesses)

    @property
    def guided(self) -> bool:
        return self._guide is not None

    def guess(self, rows: Rows) -> Floats:
        """The prior on the scale of the targets. A failure that it expects is its lowest guess."""
        if self._guide is None:
            return np.zeros(len(rows))
        prior, warp = self._guide
        return np.clip(np.nan_to_num(warp(prior(rows)), nan=-TOP), -TOP, 2 * TOP)

    def __call__(self, rows: Rows) -> Inputs:
        places, guess = self.grid.places(rows), self.guess(rows)
        if not self.guided:
            return Inputs(places, self.grid.ordered, guess)
        # As one more parameter, the guess may bear on the score by any curve.
        level = np.round(guess / (2 * TOP), 2)
        return Inputs(np.column_stack([places, level]), (*self.grid.ordered, True), guess / TOP)
