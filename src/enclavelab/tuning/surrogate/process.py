"""Gaussian process regression with a product of one small kernel for each parameter.

The kernel is  scale × Π (1 - share + share × Matérn(distance / length)).  A small share makes a
parameter's effect nearly additive or absent, and a share near 1 lets it interact with the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special
from scipy.linalg import lapack

Floats = NDArray[np.float64]
_FIT_STEPS = 25
_JITTER = 1e-6


@dataclass(frozen=True)
class ProcessInputs:
    places: Floats
    """A row for each point: from 0 to 1 in an ordered column, else the number of a choice."""
    ordered: tuple[bool, ...]
    trend: Floats
    """A guess at each point's target. Its weight is learned, and may be negative."""

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: NDArray[np.int64]) -> "ProcessInputs":
        return ProcessInputs(self.places[rows], self.ordered, self.trend[rows])

    @cached_property
    def levels(self) -> list[tuple[Floats, NDArray[np.int64]]]:
        """Each column's distinct values, and which each row has. A grid has few of them."""
        return [np.unique(column, return_inverse=True) for column in self.places.T]


@dataclass(frozen=True)
class Observations:
    inputs: ProcessInputs
    targets: Floats
    """With a spread of about 1."""
    slack: Floats
    """How loosely each target may be fitted, in a unit that is learned."""


class Kernel:
    """The hyperparameters, as logarithms and logits."""

    def __init__(self, vector: Floats) -> None:
        self.vector = vector
        self.scale, self.noise, self.slack, self.trend = np.exp(vector[:4])
        lengths, shares = vector[4:].reshape(2, -1)
        self.lengths, self.shares = np.exp(lengths), special.expit(shares)

    @staticmethod
    def belief(columns: int) -> tuple[Floats, Floats]:
        """The mean and deviation of the vector before any data. Of many parameters, few matter."""
        share = 1 - 1.5 * np.log(max(columns / 6, 1))
        mean = [*np.log([1, 0.03, 0.1, 3]), *[np.log(0.3)] * columns, *[share] * columns]
        # Lengths are held short: a model that takes a wide view stays on the first peak it finds.
        deviation = [1, 2, 1.5, 2, *[0.45] * columns, *[2.5] * columns]
        return np.array(mean), np.array(deviation)

    @classmethod
    def usual(cls, data: Observations) -> "Kernel":
        return cls(cls.belief(len(data.inputs.ordered))[0])

    def matern(
        self, column: int, ordered: bool, left: Floats, right: Floats
    ) -> tuple[Floats, Floats]:
        """Matérn 5/2, and its slope by the logarithm of the length."""
        gap = np.abs(left[:, None] - right)
        r = (gap if ordered else gap > 0) * (5**0.5 / self.lengths[column])
        decay, third = np.exp(-r), r * r / 3
        return (1 + r + third) * decay, third * (1 + r) * decay

    def between(self, left: ProcessInputs, right: ProcessInputs) -> Floats:
        product = np.full((len(left), len(right)), self.scale)
        for column, (values, rows) in enumerate(left.levels):
            others, columns = right.levels[column]
            matern, _ = self.matern(column, left.ordered[column], values, others)
            product *= (1 - self.shares[column] + self.shares[column] * matern)[:, columns][rows]
        product += 1
        if right.trend.any():
            product += np.outer(self.trend * left.trend, right.trend)
        return product

    def noises(self, data: Observations) -> Floats:
        return np.asarray(self.noise + self.slack * data.slack + _JITTER)


def whitener(covariance: Floats) -> Floats:
    """The inverse of the Cholesky factor."""
    factor, _ = lapack.dpotrf(covariance, lower=True)
    return np.asarray(lapack.dtrtri(factor, lower=True)[0])


def surprise(vector: Floats, data: Observations) -> tuple[float, Floats]:
    """The negative log posterior of the hyperparameters, and its gradient."""
    kernel, inputs = Kernel(vector), data.inputs
    trend = kernel.trend * np.outer(inputs.trend, inputs.trend)
    covariance = kernel.between(inputs, inputs)
    white = whitener(covariance + np.diag(kernel.noises(data)))
    precision = white.T @ white
    weights = precision @ data.targets
    pull = (precision - np.outer(weights, weights)) / 2
    pulled = pull * (covariance - 1 - trend)
    own = np.diag(pull)
    by_length, by_share = [], []
    for column, (values, rows) in enumerate(inputs.levels):
        members = np.eye(len(values))[rows]
        matern, slope = kernel.matern(column, inputs.ordered[column], values, values)
        share = kernel.shares[column]
        summed = members.T @ pulled @ members * share / (1 - share + share * matern)
        by_length.append(np.vdot(summed, slope))
        by_share.append(np.vdot(summed, matern - 1) * (1 - share))
    overall = [
        pulled.sum(),
        kernel.noise * own.sum(),
        kernel.slack * own @ data.slack,
        np.vdot(pull, trend),
    ]
    mean, deviation = Kernel.belief(len(inputs.ordered))
    away = (vector - mean) / deviation
    value = weights @ data.targets / 2 - np.log(np.diag(white)).sum() + away @ away / 2
    return float(value), np.array([*overall, *by_length, *by_share]) + away / deviation


def fit(data: Observations, earlier: Kernel | None) -> Kernel:
    """The most probable hyperparameters, looked for near the earlier ones."""
    mean, deviation = Kernel.belief(len(data.inputs.ordered))
    found = optimize.minimize(
        surprise,
        mean if earlier is None else earlier.vector,
        args=(data,),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(mean - 4 * deviation, mean + 4 * deviation),
        options={"maxfun": _FIT_STEPS, "ftol": 1e-4},
    )
    return Kernel(found.x)


class Posterior:
    def __init__(
        self, kernel: Kernel, inputs: ProcessInputs, targets: Floats, noises: Floats
    ) -> None:
        self.kernel, self.inputs, self.targets, self.noises = kernel, inputs, targets, noises
        self.white = whitener(kernel.between(inputs, inputs) + np.diag(noises))
        self.weights = self.white.T @ (self.white @ targets)

    @property
    def fitted(self) -> Floats:
        return self.targets - self.noises * self.weights

    def left_out(self) -> tuple[Floats, Floats]:
        """How far each target is from what the others predict, and that prediction's variance."""
        variances = 1 / np.einsum("ij,ij->j", self.white, self.white)
        return self.weights * variances, variances

    def expecting(self, inputs: ProcessInputs) -> "Posterior":
        """As if these points had scored their mean: the same mean, with less doubt near them."""
        places = np.vstack([self.inputs.places, inputs.places])
        both = ProcessInputs(places, inputs.ordered, np.r_[self.inputs.trend, inputs.trend])
        noises = np.r_[self.noises, np.full(len(inputs), self.kernel.noise + _JITTER)]
        return Posterior(self.kernel, both, np.r_[self.targets, self.mean(inputs)], noises)

    def jointly(self, inputs: ProcessInputs) -> tuple[Floats, Floats]:
        """The mean and covariance of the true values."""
        cross = self.kernel.between(inputs, self.inputs)
        explained = cross @ self.white.T
        return cross @ self.weights, self.kernel.between(inputs, inputs) - explained @ explained.T

    def mean(self, inputs: ProcessInputs) -> Floats:
        return self.kernel.between(inputs, self.inputs) @ self.weights

    def predict(self, inputs: ProcessInputs) -> tuple[Floats, Floats]:
        """The mean and deviation of the true value at each point."""
        cross = self.kernel.between(inputs, self.inputs)
        explained = cross @ self.white.T
        before = self.kernel.scale + 1 + self.kernel.trend * inputs.trend**2
        variance = before - np.einsum("ij,ij->i", explained, explained)
        return cross @ self.weights, np.sqrt(np.maximum(variance, 1e-12))
