"""What `bayes` does beyond the contract of every strategy."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from enclavelab.tuning.search.space import Dimension, Space
from enclavelab.tuning.strategies.bayes import Bayes
from enclavelab.tuning.strategies.interface import StrategySetup, Told
from enclavelab.tuning.surrogate.model import Warp
from enclavelab.tuning.surrogate.process import Kernel, Observations, ProcessInputs, surprise
from searches import TABLE_1, Driver

PLANE = Space(tuple(Dimension(name, range(21), ordered=True) for name in "xy"))
PEAK = np.array([7, 3, 10, 2, 6, 11])


def bell(point, middle, width):
    return np.exp(-(((np.array(point) - middle) / width) ** 2).sum(axis=-1) / 2)


def peak(point):
    return 100 + 900 * bell(point, PEAK, 7)


def noisy(score, share):
    random = np.random.default_rng(0)
    return lambda point: score(point) and score(point) * (1 + share * random.normal())


def searched(space, score, budget, **setup):
    start = (0,) * len(space.dimensions)
    return Driver(Bayes, StrategySetup(space, start, budget=budget, **setup), score).run(budget)


def told(scores):
    strategy = Bayes(StrategySetup(PLANE, (0, 0), budget=100))
    for number, (point, score) in enumerate(scores):
        strategy.tell(Told(number, point, score))
    return strategy


def test_the_gradient_of_the_fit_is_its_slope():
    random = np.random.default_rng(0)
    places = np.column_stack([random.random((15, 2)).round(1), random.integers(3, size=15)])
    inputs = ProcessInputs(places, (True, True, False), random.normal(size=15))
    data = Observations(inputs, random.normal(size=15), random.random(15))
    vector = Kernel.usual(data).vector + random.normal(size=10) / 2
    slope = approx_fprime(vector, lambda each: surprise(each, data)[0], 1e-6)
    assert surprise(vector, data)[1] == pytest.approx(slope, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("scores", [[0, 1, 2, 9], [-1e12, -3, -2, -1], [-5, 0, 1e-9, 4]])
def test_warping_keeps_the_order_and_tames_disasters(scores):
    scores = np.array(scores, dtype=float)
    warped = Warp(scores, scores)(scores)
    assert (np.diff(warped) > 0).all()
    assert np.ptp(warped) < 15


def test_it_finds_a_peak_under_noise():
    best = searched(TABLE_1, noisy(peak, 0.03), 70).strategy.recommend()
    assert peak(best) > 950


def test_a_lucky_trial_is_not_recommended():
    score = noisy(lambda point: 100 + 20 * bell(point, 14, 6), 0.03)
    lattice = [(x, y) for x in range(0, 21, 2) for y in range(0, 21, 2)]
    scores = [(point, score(point)) for point in lattice]
    lucky = max(value for _, value in scores) + 1
    best = told([*scores, ((9, 9), lucky)]).recommend()
    assert np.abs(np.array(best) - 14).max() <= 2


def test_a_point_that_mostly_fails_is_not_recommended():
    slope = [((x, x), 10.0 + x) for x in range(21)]
    assert told([*slope, ((20, 20), None), ((20, 20), None)]).recommend() == (19, 19)


def test_it_leaves_a_decoy():
    def score(point):
        return 10 + max(85 * bell(point, 4, 5), 90 * bell(point, (17, 15), 3))

    assert score(searched(PLANE, score, 50).strategy.recommend()) > 96


def test_it_learns_where_trials_fail_and_repeats_no_failure():
    driver = searched(PLANE, lambda point: None if point[0] > 11 else 10.0 + sum(point), 40)
    failed = [each.point for each in driver.told if each.score is None]
    assert len(set(failed)) == len(failed) < 20
    assert driver.strategy.recommend() == (11, 20)


def test_trials_in_flight_differ():
    driver = searched(TABLE_1, peak, 60, slots=20)
    assert len(set(driver.points)) > 54
    assert peak(driver.strategy.recommend()) > 900


def test_it_finds_the_few_parameters_that_matter_among_twenty():
    numbers = (Dimension(f"n{i}", range(10), ordered=True) for i in range(16))
    choices = (Dimension(f"c{i}", tuple("abcd"), ordered=False) for i in range(4))

    def latency(point):
        return 20 + (point[3] - 6) ** 2 + (point[9] - 3) ** 2 + 15 * (point[17] != 2)

    driver = searched(Space((*numbers, *choices)), lambda point: -latency(point), 60)
    assert latency(driver.strategy.recommend()) <= 22


def test_a_good_prior_in_another_unit_finds_the_peak_in_a_few_trials():
    def prior(rows):
        return np.where(rows[:, 0] < 2, np.nan, -1e-6 / peak(rows))

    assert peak(searched(TABLE_1, noisy(peak, 0.02), 10, prior=prior).strategy.recommend()) > 970


@pytest.mark.parametrize(
    "prior",
    [
        lambda rows: -bell(rows, 14, 6),
        lambda rows: bell(rows, 2, 3),
        lambda rows: np.ones(len(rows)),
        lambda rows: np.where(rows[:, 0] > 9, np.nan, 1.0),
        lambda rows: np.full(len(rows), np.nan),
    ],
    ids=["inverted", "wrong", "flat", "expects the peak to fail", "expects all to fail"],
)
def test_a_bad_prior_does_not_stop_it(prior):
    driver = searched(PLANE, lambda point: 1 + bell(point, 14, 6), 25, prior=prior)
    assert bell(driver.strategy.recommend(), 14, 6) > 0.95


def test_a_long_history_is_thinned_and_keeps_its_best():
    random = np.random.default_rng(0)
    points = [tuple(row) for row in random.integers(21, size=(560, 2)).tolist()]
    strategy = told([(point, 1 + bell(point, 14, 6)) for point in [(14, 14), *points]])
    assert strategy.recommend() == (14, 14)
    assert PLANE.allows(strategy.ask(561))
