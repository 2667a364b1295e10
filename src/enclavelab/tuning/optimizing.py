"""The search on its own, for any Python function."""

import math
import os
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.tuning.cluster.interface import LocalNode, Nodes, Site
from enclavelab.tuning.search.constraints import constraint
from enclavelab.tuning.search.loop import TrialSearch
from enclavelab.tuning.search.space import Constraint, Space, dimension_of, plain
from enclavelab.tuning.search.trials import Budget, Evaluation, Trial, TrialJournal, read_budget
from enclavelab.tuning.strategies.interface import Prior

Measure = Callable[[dict[str, Any]], float | None]


@dataclass(frozen=True)
class Optimum:
    """What `optimize` found."""

    best: dict[str, Any]
    value: float
    """The mean of what was measured for `best`. Being the winner's, it leans to the lucky side."""
    trials: list[Trial]
    stopped: str
    interrupted: bool


def optimize(
    measure: Measure,
    space: Mapping[str, Iterable[Any]],
    strategy: str = "bayes",
    budget: int | str | Budget = 100,
    seed: int = 0,
    start: Mapping[str, Any] | None = None,
    *,
    constraints: Iterable[str | Constraint] = (),
    minimize: bool = False,
    prior: Measure | None = None,
    options: Mapping[str, float] | None = None,
    storage: str | os.PathLike[str] | None = None,
    name: str = "optimize",
    nodes: Nodes[Evaluation] | None = None,
    cluster: str | None = None,
    tls: Path | None = None,
) -> Optimum:
    """The configuration for which `measure` is highest, or lowest with `minimize`.

    `space` gives each parameter's values: at most 100,000 numbers, which are taken as ordered, or
    1,000 other choices. `budget` is the most calls of `measure`, or a duration such as '2m'.
    `constraints` are expressions such as 'threads <= 2 * cores', or functions of a configuration.
    `prior` is a quick guess at `measure`, in any unit, for `bayes`. `options` are the strategy's.

    A call has failed if it raises, or returns None, NaN or an infinity. If that is the call for
    `start`, JobFailed is raised. With no `start`, the search begins at a random point. Ctrl-C
    returns what has been found so far, with `interrupted` set. Under noise the result's `value`
    leans to the lucky side, so measure the winner again before you quote it.

    With `storage`, a SQLite file or a database's URL, the same call resumes the study `name`. A
    change inside `measure` or a constraint's function cannot be seen, so give a new `name` after
    one. With `cluster` and `tls`, or with your own `nodes`, `measure` runs on other machines.
    """
    if not (isinstance(seed := plain(seed), int) and seed >= 0):
        raise BadInput(f"The seed is {seed!r}.", "Give a whole number from 0.")
    if nodes and cluster:
        raise BadInput("Both nodes and a cluster are given.", "Keep one of them.")
    if isinstance(constraints, str) or callable(constraints):
        constraints = [constraints]
    grid = Space(
        tuple(dimension_of(key, values) for key, values in space.items()),
        tuple(constraint(c, space) if isinstance(c, str) else c for c in constraints),
    )
    if start is None:
        first = grid.config(grid.sample(np.random.default_rng([seed, 1])))
    else:
        first = {key: plain(value) for key, value in start.items()}
    grid, sign = grid.including(first), -1 if minimize else 1
    allowed = read_budget(budget) if isinstance(budget, str | Budget) else Budget(plain(budget))
    with ExitStack() as stack:
        store = TrialJournal()
        if storage is not None:
            from enclavelab.tuning.storage.store import open_store

            store = stack.enter_context(open_store(storage, name, {}))
        if cluster is not None:
            from enclavelab.tuning.cluster.connecting import open_nodes

            nodes = stack.enter_context(open_nodes(cluster, tls))
        state = TrialSearch(
            partial(_measured, measure),
            grid,
            first,
            maximize=not minimize,
            strategy=strategy,
            options=options or {},
            budget=allowed,
            seed=seed,
            prior=_scores(prior, grid, sign) if prior else None,
            nodes=nodes or LocalNode(),
            store=store,
            start_may_fail=start is None,
            convergence=False,
        ).run()
    if state.best is None:
        if state.interrupted:
            raise KeyboardInterrupt
        last = state.trials[-1].evaluation
        raise JobFailed(f"All {len(state.trials)} trials failed.", last.error, last.log)
    best = grid.point(state.best)
    scores = [t.score for t in state.trials if grid.point(t.config) == best]
    value = sign * fmean(score for score in scores if score is not None)
    return Optimum(state.best, value, state.trials, state.stopped, state.interrupted)


def _measured(measure: Measure, config: dict[str, Any], site: Site) -> Evaluation:
    try:
        value = measure(config)
    except Exception as error:
        cause = f"measure raised {type(error).__name__}: {error}"
        return Evaluation(error=cause, log=traceback.format_exc())
    if math.isfinite(number := _number(value)):
        return Evaluation(number)
    return Evaluation(error=f"measure returned {value!r}.")


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str | bytes) else float(np.asarray(value).item())
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _scores(guess: Measure, space: Space, sign: int) -> Prior:
    def scores(points: NDArray[np.int64]) -> NDArray[np.float64]:
        guesses = np.array([_number(guess(space.config(tuple(point)))) for point in points])
        return np.where(np.isfinite(guesses), sign * guesses, np.nan)

    return scores
