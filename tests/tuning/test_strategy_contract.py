"""What every registered strategy must do."""

from dataclasses import replace
from functools import cache

import pytest

from enclavelab.tuning.search.space import Dimension, Space
from enclavelab.tuning.strategies.interface import StrategySetup, Told
from enclavelab.tuning.strategies.registry import strategy_class, strategy_names
from searches import Driver, hill

SPACE = Space(
    (
        Dimension("threads", range(1, 9), ordered=True),
        Dimension("queue", (1, 4, 16, 64, 256), ordered=True, log=True),
        Dimension("allocator", ("libc", "jemalloc", "mimalloc"), ordered=False),
        Dimension("edmm", (False, True), ordered=False),
        Dimension("fixed", (7,), ordered=True),
    ),
    (lambda config: config["threads"] <= 2 * config["queue"],),
)
TRIALS = 18
SETUP = StrategySetup(SPACE, (7, 4, 0, 0, 0), seed=1, budget=TRIALS, slots=3)


def patchy(point):
    return None if point[0] == 4 else hill(point)


@cache
def uninterrupted(kind):
    return Driver(kind, SETUP, patchy).run(TRIALS)


def until(history, told):
    """The events up to that many results."""
    return history[: [i for i, each in enumerate(history) if isinstance(each, Told)][told - 1] + 1]


@pytest.fixture(params=strategy_names())
def kind(request):
    return strategy_class(request.param)


def test_the_documented_strategies_are_registered():
    assert {"bayes", "mir", "prsa", "random", "seqsa", "spisa", "tpe"} <= set(strategy_names())


def test_it_asks_for_allowed_points_and_improves_though_told_out_of_order(kind):
    driver = uninterrupted(kind)
    assert len(driver.points) == TRIALS
    for point in driver.points:
        assert {type(index) for index in point} == {int}
        assert SPACE.point(SPACE.config(point)) == point
        assert SPACE.allows(point)
    best = driver.strategy.recommend()
    assert best in driver.points
    assert patchy(best) > patchy(SETUP.start)


def test_the_seed_decides_the_search_and_recommending_changes_nothing(kind):
    plain = uninterrupted(kind)
    watched = Driver(kind, SETUP, patchy).run(TRIALS, lambda strategy: strategy.recommend())
    assert watched.history == plain.history
    assert watched.strategy.recommend() == plain.strategy.recommend()
    assert Driver(kind, replace(SETUP, seed=2), patchy).run(6).points != plain.points[:6]


def test_it_recommends_nothing_if_everything_fails(kind):
    driver = Driver(kind, SETUP, lambda point: None).run(TRIALS)
    assert len(set(driver.points)) > TRIALS / 3
    assert driver.strategy.recommend() is None


def test_it_recommends_the_start_if_nothing_else_runs(kind):
    driver = Driver(kind, SETUP, lambda point: -1.0 if point == SETUP.start else None).run(TRIALS)
    assert driver.strategy.recommend() == SETUP.start


def test_it_goes_on_from_a_start_that_broke_a_limit(kind):
    driver = Driver(kind, SETUP, lambda point: None if point == SETUP.start else 1.0).run(6)
    assert driver.strategy.recommend() in set(driver.points) - {SETUP.start}


def test_constant_scores_do_not_upset_it(kind):
    driver = Driver(kind, SETUP, lambda point: 0.0).run(TRIALS)
    assert len(set(driver.points)) > TRIALS / 3
    assert driver.strategy.recommend() in driver.points


def test_small_negative_scores_are_ranked_one_at_a_time(kind):
    driver = Driver(kind, replace(SETUP, slots=1), lambda point: (hill(point) - 200) * 1e-9).run(
        TRIALS
    )
    assert hill(driver.strategy.recommend()) >= max(map(hill, driver.points)) - 3


@pytest.mark.parametrize(
    ("sizes", "constraints", "best"),
    [
        ((1,), (), (0,)),
        ((2,), (), (1,)),
        ((2, 2), (), (1, 1)),
        ((2, 2), (lambda config: not any(config.values()),), (0, 0)),
        ((2, 2, 2), (lambda config: len(set(config.values())) == 1,), (1, 1, 1)),
    ],
    ids=["one point", "a switch", "two switches", "one allowed", "no neighbour allowed"],
)
def test_it_finds_the_best_of_a_tiny_space(kind, sizes, constraints, best):
    switches = (Dimension(f"s{i}", (False, True)[:size], False) for i, size in enumerate(sizes))
    space = Space(tuple(switches), constraints)
    driver = Driver(kind, replace(SETUP, space=space, start=(0,) * len(sizes))).run(10)
    assert all(map(space.allows, driver.points))
    assert driver.strategy.recommend() == best


@pytest.mark.parametrize("stop", [5, 14])
def test_a_resumed_search_is_the_one_that_was_never_stopped(kind, stop):
    whole = uninterrupted(kind)
    resumed = Driver(kind, SETUP, patchy, until(whole.history, stop)).run(TRIALS)
    assert resumed.history == whole.history
    assert resumed.strategy.recommend() == whole.strategy.recommend()


@pytest.mark.parametrize("slots", [1, 5])
def test_it_resumes_with_a_larger_budget_and_other_nodes(kind, slots):
    first, setup = uninterrupted(kind), replace(SETUP, budget=22, slots=slots)
    resumed = Driver(kind, setup, patchy, until(first.history, TRIALS - 1)).run(22)
    assert sorted(each.number for each in resumed.told) == list(range(22))
    assert all(map(SPACE.allows, resumed.points))
    assert patchy(resumed.strategy.recommend()) >= patchy(first.strategy.recommend()) - 3
