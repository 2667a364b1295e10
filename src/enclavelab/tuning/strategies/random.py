"""Random search, the baseline for the others. It draws evenly from the allowed configurations, and
tries none twice.
"""

from enclavelab.tuning.search.space import Point
from enclavelab.tuning.strategies.interface import Strategy, StrategySetup, Told

_DRAWS = 100


class RandomSearch(Strategy):
    def __init__(self, setup: StrategySetup) -> None:
        super().__init__(setup)
        self._tried = {setup.start}

    def ask(self, number: int) -> Point | None:
        point = None if self.finished else self._untried()
        if point is None:
            self.finished = "no untried configuration is left"
        else:
            self._tried.add(point)
        return point

    def tell(self, trial: Told) -> None:
        self._tried.add(trial.point)
        super().tell(trial)

    def _untried(self) -> Point | None:
        for _ in range(_DRAWS):
            if (point := self.space.sample(self.random)) not in self._tried:
                return point
        left = [point for point in self.space.listed or () if point not in self._tried]
        return left[self.random.integers(len(left))] if left else None


STRATEGY = RandomSearch
