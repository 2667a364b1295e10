"""Which parameters explain the scores of a study, by two methods.

One is a forest. The other is neighbourhood component analysis (NCA) for regression, diagonal and
regularised, after Yang, Wang and Zuo, "Neighborhood Component Feature Selection for
High-Dimensional Data" (2012), with the absolute difference between two scores as the loss.

Section 7.5 of the SGXTuner paper uses NCA in the same way. Both methods are tested on five held-out
folds, which also choose NCA's penalty. A method explains the scores if it predicts a tenth of their
variance, and beats their mean by two standard errors. The two agree if both do, and 70% of their
shares coincide.

- The weights cover only the values that were tried.
- Trials that failed or broke a limit are left out, so a parameter that only causes failures gets
  little weight.
- Repeats of one configuration count once, by their mean.
- NCA needs only enough weight to keep a category's choices apart, so it understates a category that
  dominates. The forest does not.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from enclavelab.results.study import Weight, Weights
from enclavelab.tuning.search.space import Point, Space
from enclavelab.tuning.search.trials import Trial

_FEWEST = 12
_FEWEST_PER_PARAMETER = 3
_MOST_FOR_NCA = 300
_MOST_FOR_FOREST = 1500
_FOLDS = KFold(5)
_SHUFFLES = 4
_LEAST_EXPLAINED = 0.1
_STANDARD_ERRORS = 2
_LEAST_OVERLAP = 0.7
_PENALTIES = (0.1, 0.3, 1.0, 3.0)
"""Each is divided by the number of points."""
_ITERATIONS = 30
Array = NDArray[np.float64]


def parameter_weights(space: Space, trials: Sequence[Trial]) -> Weights:
    """The same trials always give the same weights."""
    repeats: dict[Point, list[float]] = defaultdict(list)
    for trial in trials:
        if trial.score is not None and math.isfinite(trial.score):
            repeats[space.point(trial.config)].append(trial.score)
    scored = sum(map(len, repeats.values()))
    # In a random order, so that the first few hundred stand for the whole search.
    order = np.random.default_rng(0).permutation(len(repeats))[:_MOST_FOR_FOREST]
    points = np.array(list(repeats), dtype=np.int64).reshape(-1, len(space.dimensions))[order]
    scores = np.array([np.mean(values) for values in repeats.values()])[order]
    varied = {a: d.name for a, d in enumerate(space.dimensions) if len(set(points[:, a])) > 1}
    nothing = Weights(
        outcome="unexplained",
        note="No parameter explains the scores: they differ by noise, or the trials are too few.",
        trials=scored,
        left_out=len(trials) - scored,
        unvaried=[d.name for d in space.dimensions if d.name not in varied.values()],
    )
    needed = max(_FEWEST, _FEWEST_PER_PARAMETER * len(varied))
    if len(points) < needed:
        note = f"Weights need scores for {needed} different configurations, not {len(points)}."
        return nothing.model_copy(update={"outcome": "too-few-trials", "note": note})
    if np.ptp(scores) == 0:
        return nothing
    scores /= np.abs(scores).max()
    scores = (scores - scores.mean()) / scores.std()
    encoded = space.encode(points)
    columns = [space.column_axes == axis for axis in varied]
    few = scores[:_MOST_FOR_NCA]
    with threadpool_limits(1):  # On matrices this small, more threads only wait for each other.
        stretches, by_nca, penalty = _nca(_gaps(encoded[: len(few)], columns), few)
        importances, by_forest = _forest(encoded, columns, scores)
    trusted = _explains(by_nca, few), _explains(by_forest, scores)
    found: dict[str, object] = {
        "nca_explained": _explained(by_nca, few),
        "forest_explained": _explained(by_forest, scores),
        "regularisation": penalty,
    }
    if any(trusted):
        shares = zip(varied.values(), _shares(stretches), _shares(importances), strict=True)
        weights = [Weight(name=name, nca=first, forest=second) for name, first, second in shares]
        weights.sort(key=lambda weight: -weight.nca)
        agree, note = _verdict(weights, *trusted)
        found |= {"outcome": "weighed", "parameters": weights, "agree": agree, "note": note}
    return nothing.model_copy(update=found)


def _gaps(encoded: Array, columns: Sequence[NDArray[np.bool_]]) -> Array:
    """Scaled to a mean of 1 in each parameter, so that the penalty is the same for all."""
    blocks = (encoded[:, mine] for mine in columns)
    gaps = np.array([sum(np.abs(c[:, None] - c) for c in block.T) for block in blocks])
    means = gaps.mean(axis=(1, 2), keepdims=True)
    return np.asarray(gaps / np.where(means > 0, means, 1))


def _forest(
    encoded: Array, columns: Sequence[NDArray[np.bool_]], scores: Array
) -> tuple[Array, Array]:
    """Each parameter's permutation importance, and each score, both from held-out folds."""
    random = np.random.default_rng(0)
    importances, held_out = np.zeros(len(columns)), np.empty(len(scores))
    for fitted, held in _FOLDS.split(scores):
        forest = ExtraTreesRegressor(40, min_samples_leaf=2, random_state=0)
        forest.fit(encoded[fitted], scores[fitted])
        held_out[held] = forest.predict(encoded[held])
        rows = np.tile(held, _SHUFFLES)
        others = encoded[random.integers(len(scores), size=len(rows))]
        shuffled = np.vstack([np.where(mine, others, encoded[rows]) for mine in columns])
        misses = forest.predict(shuffled).reshape(len(columns), -1) - scores[rows]
        importances += (misses**2).mean(axis=1) - np.mean((held_out[held] - scores[held]) ** 2)
    # A squared error grows with the square of an effect, and NCA's stretch with the effect itself.
    return np.sqrt(importances.clip(0)), held_out


def _explained(held_out: Array, scores: Array) -> float:
    return float(1 - np.mean((held_out - scores) ** 2) / (scores.var() or 1))


def _explains(held_out: Array, scores: Array) -> bool:
    """Whether the predictions beat the mean of the scores by more than chance."""
    gains = np.abs(scores - scores.mean()) - np.abs(scores - held_out)
    clear = gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / math.sqrt(len(gains))
    return bool(clear) and _explained(held_out, scores) >= _LEAST_EXPLAINED


def _shares(amounts: Array) -> list[float]:
    return [float(amount / (amounts.sum() or 1)) for amount in amounts]


def _verdict(weights: Sequence[Weight], by_nca: bool, by_forest: bool) -> tuple[bool, str]:
    if not (by_nca and by_forest):
        method = "NCA" if by_nca else "the forest"
        return False, f"Only {method} explains the scores, so take the weights as a hint."
    first, second = weights[0], max(weights, key=lambda weight: weight.forest)
    if sum(min(weight.nca, weight.forest) for weight in weights) < _LEAST_OVERLAP:
        return False, "The two methods share out the weight differently, so take it as a hint."
    if first is second:
        return True, f"Both methods find that {first.name} matters most."
    return True, f"Both methods give much the same weights, led by {first.name} and {second.name}."


def _nca(gaps: Array, scores: Array) -> tuple[Array, Array, float]:
    """Each parameter's stretch (its weight, squared), each score as held out, and the penalty.

    `gaps[p, i, j]` is how far apart points i and j are in parameter p.
    """
    penalties = np.array(_PENALTIES) / len(scores)
    held_out = np.empty((len(penalties), len(scores)))
    for fitted, held in _FOLDS.split(scores):
        within, across = gaps[:, fitted[:, None], fitted], gaps[:, held[:, None], fitted]
        weights = np.ones(len(gaps))
        for row, penalty in enumerate(penalties):
            weights = _fitted(within, scores[fitted], penalty, weights)
            held_out[row, held] = _chances(np.tensordot(weights**2, across, 1)) @ scores[fitted]
    best = int(np.abs(held_out - scores).mean(axis=1).argmin())
    weights = _fitted(gaps, scores, penalties[best], np.ones(len(gaps)))
    return weights**2, held_out[best], float(penalties[best])


def nca_loss(weights: Array, gaps: Array, misses: Array, penalty: float) -> tuple[float, Array]:
    """The expected miss of taking a random near neighbour's score, penalised; and its gradient."""
    distances = np.tensordot(weights**2, gaps, 1)
    np.fill_diagonal(distances, np.inf)
    chances = _chances(distances)
    expected = (chances * misses).sum(axis=1, keepdims=True)
    pull = np.tensordot(gaps, chances * (expected - misses), 2) / len(misses)
    return float(expected.mean() + penalty * weights @ weights), 2 * weights * (pull + penalty)


def _fitted(gaps: Array, scores: Array, penalty: float, start: Array) -> Array:
    given = (np.ascontiguousarray(gaps), np.abs(scores[:, None] - scores), penalty)
    options = {"maxiter": _ITERATIONS, "ftol": 1e-5}
    found = minimize(nca_loss, start, given, "L-BFGS-B", jac=True, options=options)  # type: ignore[call-overload]
    return np.asarray(found.x)


def _chances(distances: Array) -> Array:
    """For each row, the chance of picking each column as its neighbour."""
    # The floor keeps clear of subnormal numbers, which are a hundred times slower.
    nearness = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -60))
    return np.asarray(nearness / nearness.sum(axis=1, keepdims=True))
