"""Invented objectives over the SGXTuner paper's Table 1, each with a known optimum.

A seed decides everything: the family, which parameters matter and how, where configurations
fail, the noise and the start. None of them is a measurement of a real program.
"""

import hashlib
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from enclavelab.tuning.search.space import Point
from searches import TABLE_1

SHAPE = tuple(len(dimension.values) for dimension in TABLE_1.dimensions)
CACHE = Path(tempfile.gettempdir()) / "enclavelab-landscapes"
VERSION = hashlib.sha256(Path(__file__).read_bytes() + bytes(SHAPE)).hexdigest()[:12]

Surface = Callable[[list], np.ndarray]
"""A positive height, from one coordinate (or array of them) from 0 to 1 for each parameter."""


def centre(random, axes):
    """One in five of its coordinates is at a bound."""
    return {
        a: random.integers(2) if random.random() < 0.2 else random.uniform(0.08, 0.92) for a in axes
    }


def bump(random, middle):
    """One parameter's effect, from 0 to 1: narrow or broad, lopsided, round or pointed."""
    left, right = random.uniform(0.15, 0.6) * np.exp(random.normal(0, 0.3, 2))
    form = random.choice(3, p=[0.5, 0.3, 0.2])

    def height(x):
        z = np.abs(x - middle) / np.where(x < middle, left, right)
        return np.exp(-z * z / 2) if form == 0 else 1 / (1 + z * z) if form == 1 else np.exp(-z / 2)

    return height


def product(random, top) -> Surface:
    depths = np.sort(random.uniform(0.08, 0.9, len(top)))[::-1] * 0.85 ** np.arange(len(top))
    parts = [(a, bump(random, top[a]), depth) for a, depth in zip(top, depths, strict=True)]

    def height(x):
        total = 1.0
        for axis, part, depth in parts:
            total = total * (1 - depth + depth * part(x[axis]))
        return total

    return height


def additive(random, top) -> Surface:
    weights = random.dirichlet(np.full(len(top), 1.5)) * random.uniform(0.5, 0.9)
    parts = [(a, bump(random, top[a]), weight) for a, weight in zip(top, weights, strict=True)]
    return lambda x: 1 - sum(weight * (1 - part(x[axis])) for axis, part, weight in parts)


def hill(random, top, widths, floor) -> Surface:
    """A bell whose axes are turned away from the parameters'."""
    turn = np.linalg.qr(random.normal(size=(len(top), len(top))))[0] / widths[:, None]

    def height(x):
        along = (sum(w * (x[a] - top[a]) for a, w in zip(top, row, strict=True)) for row in turn)
        return floor + (1 - floor) * np.exp(-sum(z * z for z in along) / 2)

    return height


def ridge(random, top) -> Surface:
    widths = random.uniform(0.5, 1.3, len(top))
    widths[0] = random.uniform(0.12, 0.3)
    return hill(random, top, widths, random.uniform(0.1, 0.5))


def with_cliff(random, top, surface) -> Surface:
    """A drop just before or after the peak, along one parameter or across two."""
    first, second = random.permutation(list(top))[:2]
    side, tilt = random.choice([-1, 1]), random.choice([0, random.uniform(-1, 1)])
    edge, left = random.uniform(-0.08, 0.12), random.uniform(0.25, 0.75)
    side = side if 0.15 < top[first] < 0.85 else 1 if top[first] < 0.5 else -1
    edge = edge if 0.15 < top[first] < 0.85 else abs(edge) + 0.1

    def height(x):
        past = side * (x[first] - top[first]) + tilt * (x[second] - top[second]) > edge
        return surface(x) * np.where(past, left, 1)

    return height


def summit(surface) -> float:
    return float(np.max(surface(list(np.ix_(*(np.linspace(0, 1, n) for n in SHAPE))))))


def with_decoy(random, top, surface) -> Surface:
    """A second, broad peak elsewhere, of 90 to 97% of the height."""
    others = (centre(random, top) for _ in range(1000))
    other = next(c for c in others if sum((c[a] - top[a]) ** 2 for a in top) > 0.5**2)
    decoy = hill(random, other, random.uniform(0.25, 0.7, len(top)), 0.1)
    scale = random.uniform(0.9, 0.97) * summit(surface) / summit(decoy)
    return lambda x: np.maximum(surface(x), scale * decoy(x))


def smooth(random, top) -> Surface:
    return (product, additive, ridge)[random.integers(3)](random, top)


def cliff(random, top) -> Surface:
    return with_cliff(random, top, smooth(random, top))


def decoy(random, top) -> Surface:
    return with_decoy(random, top, smooth(random, top))


def plateau(random, top) -> Surface:
    """Flat where the load generator is the limit, or in terraces."""
    surface = smooth(random, top)
    if random.random() < 0.5:
        floor = random.uniform(0.55, 0.75)
        return lambda x: np.clip(surface(x), floor, 0.95)
    step = random.uniform(0.04, 0.08)
    return lambda x: np.ceil(surface(x) / step) * step


def bottleneck(random, top) -> Surface:
    """The slower of two stages, less the cost of having more threads than cores."""
    first, second, *rest = top
    others = product(random, {axis: top[axis] for axis in rest})
    rates, cost = random.uniform(0.6, 1.6, 2), random.uniform(0.5, 3)
    cores = random.uniform(0.6, 1.4)

    def height(x):
        served = np.minimum(rates[0] * (0.15 + x[first]), rates[1] * (0.15 + x[second]))
        return served / (1 + cost * np.maximum(x[first] + x[second] - cores, 0)) * others(x)

    return height


def everything(random, top) -> Surface:
    """A ridge, a cliff and a decoy at once."""
    return with_decoy(random, top, with_cliff(random, top, ridge(random, top)))


FAMILIES = (product, additive, ridge, cliff, decoy, plateau, bottleneck, everything)


class Landscape:
    def __init__(self, seed: int) -> None:
        random = np.random.default_rng([seed, 1])
        family = FAMILIES[seed % len(FAMILIES)]
        self.seed, self.family = seed, family.__name__
        self.axes = [int(axis) for axis in random.permutation(6)[: random.integers(2, 7)]]
        self.surface = family(random, centre(random, self.axes))
        self.unit = 10 ** random.uniform(2, 5)
        self.noise = random.uniform(0.01, 0.05)
        self.outliers = random.choice([0, 0, 0.03])
        """The share of runs that something disturbs, and slows by 10 to 50%."""
        region, self.scattered = [(0, 0), (0.14, 0), (0.25, 0), (0, 0.14), (0.1, 0.05)][
            random.integers(5)
        ]
        self.slant = np.zeros(6)
        self.slant[random.permutation(6)[:2]] = random.normal(size=2)
        depths = random.random((2000, 6)) @ self.slant
        self.brink = np.quantile(depths, 1 - region) if region else np.inf
        self.start = TABLE_1.sample(random)
        while np.isnan(self.truth(self.start)):
            self.start = TABLE_1.sample(random)

    def truth(self, indices):
        """The value without noise, or NaN for a failure, from an index for each parameter."""
        x = [index / (count - 1) for index, count in zip(indices, SHAPE, strict=True)]
        serial = np.ravel_multi_index(indices, SHAPE)
        fails = np.sin(serial * 12.9898 + self.seed) * 43758.5453 % 1 < self.scattered
        fails |= sum(w * v for w, v in zip(self.slant, x, strict=True) if w) > self.brink
        return np.where(fails, np.nan, self.unit * self.surface(x))

    @cached_property
    def optimum(self) -> float:
        """Exact: every configuration is tried."""
        saved = CACHE / f"{VERSION}-{self.seed}"
        if not saved.exists():
            CACHE.mkdir(exist_ok=True)
            saved.write_text(str(np.nanmax(self.truth(np.ix_(*map(np.arange, SHAPE))))))
        return float(saved.read_text())

    def measure(self, point: Point, random: np.random.Generator) -> float | None:
        value = float(self.truth(point)) * (1 + self.noise * random.normal())
        if random.random() < self.outliers:
            value *= random.uniform(0.5, 0.9)
        return None if np.isnan(value) else value

    def prior(self, kind: str):
        """A guess in the wrong unit and on the wrong curve, which knows nothing of failures.

        `good` misses a third of the parameters that matter, the last ones drawn; `inverted` is
        that upside down; `wrong` is another landscape's.
        """
        source = Landscape(self.seed + 100_003) if kind == "wrong" else self
        unknown = source.axes[len(source.axes) - len(source.axes) // 3 :]

        def guess(points):
            x = list((points / (np.array(SHAPE) - 1)).T)
            x = [np.full(len(points), 0.5) if a in unknown else x[a] for a in range(6)]
            return (-7 if kind == "inverted" else 7) * source.surface(x) ** 1.5 + 3

        return guess
