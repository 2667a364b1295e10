"""Neighbourhood component analysis for regression, diagonal and regularised.

After Yang, Wang and Zuo, "Neighborhood Component Feature Selection for High-Dimensional Data"
(2012), with the absolute difference between two scores as the loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

Array = NDArray[np.float64]
Fold = tuple[NDArray[np.int64], NDArray[np.int64]]
"""The rows to fit, and the rows to hold out."""

_PENALTIES = (0.1, 0.3, 1.0, 3.0)
"""Each is divided by the number of points."""
_ITERATIONS = 30


@dataclass(frozen=True)
class Fit:
    stretches: Array
    """What each parameter's distances are multiplied by: its weight, squared."""
    regularisation: float
    held_out: Array
    """Each score as predicted without its fold."""


def cross_validated(gaps: Array, scores: Array, folds: Sequence[Fold]) -> Fit:
    """`gaps[p, i, j]` is how far apart points i and j are in parameter p."""
    penalties = np.array(_PENALTIES) / len(scores)
    held_out = np.empty((len(penalties), len(scores)))
    for fitted, held in folds:
        within, across = gaps[:, fitted[:, None], fitted], gaps[:, held[:, None], fitted]
        weights = np.ones(len(gaps))
        for row, penalty in enumerate(penalties):
            weights = _fitted(within, scores[fitted], penalty, weights)
            held_out[row, held] = _chances(np.tensordot(weights**2, across, 1)) @ scores[fitted]
    best = int(np.abs(held_out - scores).mean(axis=1).argmin())
    weights = _fitted(gaps, scores, penalties[best], np.ones(len(gaps)))
    return Fit(weights**2, float(penalties[best]), held_out[best])


def loss(weights: Array, gaps: Array, misses: Array, penalty: float) -> tuple[float, Array]:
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
    found = minimize(loss, start, given, "L-BFGS-B", jac=True, options=options)  # type: ignore[call-overload]
    return np.asarray(found.x)


def _chances(distances: Array) -> Array:
    """For each row, the chance of picking each column as its neighbour."""
    # The floor keeps clear of subnormal numbers, which are a hundred times slower.
    nearness = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -60))
    return np.asarray(nearness / nearness.sum(axis=1, keepdims=True))
