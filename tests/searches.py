"""Driving a search strategy by hand, as the search does."""

import numpy as np

from enclavelab.tuning.search.space import Dimension, Space
from enclavelab.tuning.strategies.interface import Asked, Told

TABLE_1 = Space(
    (
        Dimension("sthreads", range(20, 71, 5), ordered=True),
        Dimension("ethreads", range(1, 11), ordered=True),
        Dimension("ssleep", range(2800, 4201, 100), ordered=True),
        Dimension("esleep", range(12000, 20001, 1000), ordered=True),
        Dimension("sspins", range(50, 141, 10), ordered=True),
        Dimension("espins", range(3400, 6401, 200), ordered=True),
    )
)


def hill(point):
    """Its top is 100, where every position is 2."""
    return 100.0 - sum((index - 2) ** 2 for index in point)


class Driver:
    """Keeps the strategy's slots full, and tells the trials in flight in a random order."""

    def __init__(self, kind, setup, score=hill, history=()):
        self.strategy, self.setup, self.score = kind(setup), setup, score
        self.history = list(history)
        self.flying = {each.number: each.point for each in history if isinstance(each, Asked)}
        for each in self.told:
            self.flying.pop(each.number, None)
        if history:
            self.strategy.resume(history)
        else:
            self.flying[0] = setup.start
            self.tell(0)

    @property
    def told(self):
        return [each for each in self.history if isinstance(each, Told)]

    @property
    def points(self):
        return [each.point for each in self.told]

    def ask(self):
        number = len(self.told) + len(self.flying)
        point = self.strategy.ask(number)
        if point is not None:
            self.flying[number] = point
            self.history.append(Asked(number, point))
        return point

    def tell(self, number):
        point = self.flying.pop(number)
        self.history.append(Told(number, point, self.score(point)))
        self.strategy.tell(self.history[-1])

    def run(self, trials, after_each=lambda strategy: None):
        """Until so many have been told in all. Some may be left in flight."""
        while (done := len(self.told)) < trials:
            room = min(self.setup.slots, (self.setup.budget or np.inf) - done)
            while len(self.flying) < room and self.ask() is not None:
                pass
            if not self.flying:
                assert self.strategy.finished, "It waits, with nothing in flight."
                break
            self.tell(sorted(self.flying)[np.random.default_rng(done).integers(len(self.flying))])
            after_each(self.strategy)
        return self
