"""Whether a failure is the configuration's or the node's: the start is known to work.

A node that fails the start while another runs it is named in a warning, and left out until the
command ends. Its runs cost no budget, the strategy is not told of them, and they may leave a gap in
the trials' numbers. A trial that failed through its fault runs again elsewhere. A node that breaks
after it has worked is not noticed, nor is any when a random start fails everywhere.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from enclavelab.core.errors import JobFailed
from enclavelab.tuning.cluster.interface import Done, Nodes, Site
from enclavelab.tuning.search.trials import Evaluation

_log = logging.getLogger(__name__)


class BrokenNodes:
    """A failure on a node where nothing has worked yet is held until the node has run the start.

    These checks are not trials, and have keys below 0.
    """

    def __init__(self, nodes: Nodes[Evaluation], start: Callable[[Site], Evaluation]) -> None:
        self._nodes, self._start, self._keys = nodes, start, count(-1, -1)
        self.start_works: bool | None = None
        """None until a node has run it, or all have failed to."""
        self.checking: dict[int, str] = {}
        self.excluded: dict[str, str] = {}
        """Why, by node."""
        self._sound: set[str] = set()
        self._failed: dict[str, str] = {}
        self._held: list[Done[Evaluation]] = []

    def add(self, done: Done[Evaluation], of_start: bool) -> None:
        checked = self.checking.pop(done.key, done.node)
        if checked != done.node:
            self._failed[checked] = "It was lost."
        if done.value.value is not None:
            self._sound.add(done.node)
            if of_start and self.start_works is None:
                self.start_works = True
        elif of_start:
            self._failed[done.node] = done.value.error
        if done.key >= 0:
            self._held.append(done)

    def verdicts(self) -> Iterator[tuple[Done[Evaluation], bool]]:
        """The results that need no longer be held, each with whether it counts."""
        if self.start_works is None and self._failed and not self._untried():
            self.start_works = False
        for node, why in self._failed.items():
            if self.start_works and node not in {*self._sound, *self.excluded} and self._several():
                self.excluded[node] = why
                self._nodes.exclude(node)
                _log.warning("Node %s cannot run the start, and is left out. %s", node, why)
        for done in list(self._held):
            broken = done.node in self.excluded
            trusted = done.node in self._sound or self.start_works is False
            if broken or trusted or (self.start_works and not self._several()):
                self._held.remove(done)
                yield done, not broken

    def check(self, busy: Iterable[str]) -> None:
        """Run the start on each node in doubt: on all of them, if it has only failed so far."""
        doubted = {done.node for done in self._held}
        if doubted and self.start_works is None:
            doubted |= self._untried() - set(busy)
        for node in sorted(doubted - {*self._failed, *self.checking.values()}):
            key = next(self._keys)
            self.checking[key] = node
            self._nodes.submit(key, self._start, node)
        if self.excluded and not self._sound and not self._untried():
            node, why = next(iter(self.excluded.items()))
            raise JobFailed(f"No node can run the start. On {node}: {why}", "Mend it, then resume.")

    def _untried(self) -> set[str]:
        return set(self._nodes.names()) - self._failed.keys()

    def _several(self) -> bool:
        return len({*self._nodes.names(), *self._failed}) > 1
