"""Nodes of different speed, gauged by running the starting configuration on each of them.

While the start runs on one node it also runs on the others, which would otherwise wait. It then
runs once or twice more to show the noise. These reference runs count as trials: 4 of 100 on three
nodes. With fewer than four trials for each further node, no node is gauged. The strategy is told
each score with the speed that is known at that time taken out. The trial keeps the measured value
too, and limits are checked against that.

- Equal nodes are still corrected by chance in about one study in five, and a real difference that
  is no larger than the noise is mostly left in.
- There is one factor for each node. Nodes that differ in cores or enclave memory have different
  best configurations, and need a study each.
- If the start scores 0, or with both signs, there is no ratio and nothing is corrected.
"""

import math
from collections import Counter, defaultdict
from statistics import fmean, variance

from enclavelab.tuning.search.space import Point

_REFERENCE_AFTER = (0, 40, 160)
"""A node runs the start again when it has run this many trials."""
_CONFIDENCE = 0.8
"""A difference between nodes must exceed what noise alone stays within this often."""


class NodeSpeeds:
    """A node's speed is its score for the start over that of the node that ran trial 0.

    This is a random-effects model of the scores' logarithms: as much of the difference between
    nodes as noise could explain is left out. The noise is that of repeats on one node, of any
    configuration, and until there is one nothing is corrected.
    """

    def __init__(self) -> None:
        self._trials: Counter[str] = Counter()
        self._references: Counter[str] = Counter()
        self._scores: defaultdict[str, list[float]] = defaultdict(list)
        self._others: defaultdict[tuple[str, Point, bool], list[float]] = defaultdict(list)
        self.repeats = 0
        self._first: str | None = None
        self.by_node: dict[str, float] = {}

    def due(self, node: str) -> bool:
        """Whether the node's next trial should be a reference run."""
        return self._references[node] < sum(self._trials[node] >= n for n in _REFERENCE_AFTER)

    def add_trial(self, node: str, point: Point, score: float) -> None:
        self._trials[node] += 1
        if score:
            logs = self._others[node, point, score > 0]
            logs.append(math.log(abs(score)))
            if len(logs) > 1:
                self.repeats += 1
                self.by_node = self._estimate()

    def add_reference(self, node: str, score: float | None, first: bool) -> None:
        self._trials[node] += 1
        self.repeats += self._references[node] > 0
        self._references[node] += 1
        if first:
            self._first = node
        if score:  # A score of 0 has no ratio to another.
            self._scores[node].append(score)
        self.by_node = self._estimate()

    def corrected(self, score: float, node: str) -> float:
        """A fast node raises a positive score, and brings a negative one nearer to 0."""
        speed = self.by_node.get(node, 1.0)
        return score / speed if score > 0 else score * speed

    def _estimate(self) -> dict[str, float]:
        signs = {math.copysign(1, s) for scores in self._scores.values() for s in scores}
        if len(signs) != 1 or self._first is None:
            return {}
        [sign] = signs
        logs = {n: [sign * math.log(abs(s)) for s in each] for n, each in self._scores.items()}
        if len(logs) == 1:
            return dict.fromkeys(logs, 1.0)
        repeated = [each for each in (*logs.values(), *self._others.values()) if len(each) > 1]
        freedom = sum(len(each) - 1 for each in repeated)
        if not freedom:
            return {}
        from scipy.special import fdtri  # slow to import, and one node never needs it

        # Few repeats can agree by luck, so the noise is raised by the F distribution's quantile.
        noise = sum(variance(each) * (len(each) - 1) for each in repeated) / freedom
        noise *= float(fdtri(len(logs) - 1, freedom, _CONFIDENCE))
        means = {node: fmean(each) for node, each in logs.items()}
        errors = {node: noise / len(each) for node, each in logs.items()}
        spread = variance(means.values()) - fmean(errors.values())
        if spread <= 0:
            return dict.fromkeys(logs, 1.0)
        centre = fmean(means.values())
        effects = {n: (means[n] - centre) * spread / (spread + errors[n]) for n in logs}
        unit = effects.get(self._first, 0.0)
        return {node: math.exp(effect - unit) for node, effect in effects.items()}
