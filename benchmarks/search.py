"""How many evaluations each strategy needs on invented, noisy landscapes with a known optimum.

    .venv/bin/python benchmarks/search.py [--landscapes 64] [--first-seed 5000] [--rows bayes,tpe]

A search has settled at the evaluation after which the true value of its recommendation stays
within 2% of the optimum, until its budget ends. Seeds below 1000 were used to develop `bayes`.

The landscapes are over the SGXTuner paper's Table 1, eight from each family in landscapes.py. They
have 1 to 5% noise, and some have outliers and up to a quarter of their configurations failing. The
budget is 100 for `bayes`, 200 for `tpe` and 10,000 for `seqsa` and `random`, and settling is easier
with a short one.

The good prior has the wrong unit and curve, and misses up to a third of the parameters that matter.
With 64 landscapes, a share is in doubt by about 8 points either way. Close variants of `bayes`
reach 79 to 85% at 100 evaluations on the 104 landscapes that it was developed on.
"""

import argparse
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from landscapes import FAMILIES, TABLE_1, Landscape

from enclavelab.tuning.strategies.interface import StrategySetup, Told
from enclavelab.tuning.strategies.registry import strategy_class

TOLERANCE = 0.02
ROWS = {
    "bayes": ("bayes", 100, None),
    "tpe": ("tpe", 200, None),
    "seqsa": ("seqsa", 10_000, None),
    "random": ("random", 10_000, None),
    "good-prior": ("bayes", 100, "good"),
    "wrong-prior": ("bayes", 100, "wrong"),
    "inverted-prior": ("bayes", 100, "inverted"),
}
"""The strategy, its budget and its prior."""


def trials(landscape: Landscape, name: str, budget: int, prior: str | None = None, slots: int = 1):
    """Yield the strategy after each trial. The oldest trial in flight finishes first."""
    guess = prior and landscape.prior(prior)
    setup = StrategySetup(TABLE_1, landscape.start, landscape.seed, budget, slots, guess)
    strategy, noise = strategy_class(name)(setup), np.random.default_rng([landscape.seed, 2])
    flying = [landscape.start]
    for number in range(budget):
        point = flying.pop(0)
        strategy.tell(Told(number, point, landscape.measure(point, noise)))
        yield strategy
        while len(flying) < min(slots, budget - number - 1):
            if (point := strategy.ask(number + 1 + len(flying))) is None:
                break
            flying.append(point)
        if not flying:
            return


def regrets(row: str, seed: int) -> np.ndarray:
    """How far short of the optimum the recommendation truly is, after each evaluation."""
    landscape, (name, budget, prior) = Landscape(seed), ROWS[row]
    truth = cache(landscape.truth)
    values = [truth(each.recommend()) for each in trials(landscape, name, budget, prior)]
    return 1 - np.pad(values, (0, budget - len(values)), "edge") / landscape.optimum


def settled(regret: np.ndarray) -> float:
    last_miss = max(np.flatnonzero(regret > TOLERANCE), default=-1)
    return np.inf if last_miss == len(regret) - 1 else last_miss + 2


def proposal_seconds(landscape: Landscape, count: int, slots: int) -> list[float]:
    """The CPU time of an ask, a tell and a recommendation, for the 30 trials up to `count`."""
    stamps = []
    for strategy in trials(landscape, "bayes", 2 * count, slots=slots):
        strategy.recommend()
        stamps.append(time.process_time())
        if len(stamps) == count:
            break
    return list(np.diff(stamps)[-30:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--landscapes", type=int, default=64)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--rows", default=",".join([*ROWS, "time"]))
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.landscapes)
    rows = arguments.rows.split(",")
    if unknown := set(rows) - {*ROWS, "time"}:
        parser.error(f"no row {', '.join(unknown)}: choose from {', '.join(ROWS)}, time")
    print("| Search | Budget | Within 2% at 25 | At 50 | At 100 | Median evaluations to settle |")
    print("|---|---|---|---|---|---|")
    notes = []
    with ProcessPoolExecutor(arguments.processes) as pool:
        for row in filter(ROWS.__contains__, rows):
            runs, budget = np.array(list(pool.map(partial(regrets, row), seeds))), ROWS[row][1]
            within, median = runs <= TOLERANCE, statistics.median(map(settled, runs))
            shares = " | ".join(f"{within[:, n - 1].mean():.0%}" for n in (25, 50, 100))
            needed = f"{median:,g}" if median < np.inf else f"over {budget:,}"
            print(f"| {row} | {budget:,} | {shares} | {needed} |", flush=True)
            for index, family in enumerate(FAMILIES if row == "bayes" else ()):
                own = within[np.array(seeds) % len(FAMILIES) == index, 99]
                notes.append(f"bayes at 100 on {family.__name__}: {own.sum()} of {len(own)}")
    print("", *notes, sep="\n")
    for count, slots in ((200, 1), (1000, 50)) if "time" in rows else ():
        seconds = proposal_seconds(Landscape(seeds[0]), count, slots)
        print(
            f"A proposal at {count} trials, {slots} in flight: "
            f"mean {statistics.mean(seconds):.3f} s, longest {max(seconds):.3f} s of CPU"
        )


if __name__ == "__main__":
    main()
