import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.measure.repeats import schedule
from enclavelab.measure.statistics import drift, ratio, summarize

samples = st.lists(st.floats(1e-3, 1e3), min_size=4, max_size=12)


def test_the_trimmed_mean_drops_a_quarter_at_each_end():
    summary = summarize([1000, 0, 2, 3, 4, 11, 1, 50])
    assert (summary.median, summary.trimmed_mean) == (3.5, 5)


@given(samples)
def test_one_wild_run_moves_neither_centre(values):
    calm, wild = summarize(values), summarize([*sorted(values)[:-1], 1e9])
    assert (wild.median, wild.trimmed_mean) == pytest.approx((calm.median, calm.trimmed_mean))


@given(samples, samples, st.floats(0.1, 10))
def test_a_ratio_lies_in_its_interval_and_scales(above, below, factor):
    plain, scaled = ratio(above, below), ratio([value * factor for value in above], below)
    assert plain.low <= plain.estimate <= plain.high
    assert (scaled.low, scaled.high) == pytest.approx((plain.low * factor, plain.high * factor))


@pytest.mark.parametrize("runs", [5, 15])
def test_intervals_cover_the_true_ratio(runs):
    generator = random.Random(1)

    def draw(median):
        return [median * generator.lognormvariate(0, 0.1) for _ in range(runs)]

    intervals = [ratio(draw(3), draw(2)) for _ in range(100)]
    assert sum(each.low <= 1.5 <= each.high for each in intervals) >= 90
    assert not any(each.low <= 1 for each in intervals)


def test_too_little_gives_no_figure():
    assert ratio([2, 2], [1, 1]).model_dump() == {"estimate": 2, "low": None, "high": None}
    assert ratio([], [1]) is None
    assert ratio([1], [0]) is None
    assert summarize([1]).spread is None


def test_drift_is_a_trend_and_not_noise():
    assert drift([8, 9, 10, 11, 12]) == pytest.approx(0.4)
    assert drift([10, 8, 12, 9, 11]) is None
    assert drift([1, 1, 1, 1, 1]) is None


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_every_round_runs_every_variant_once(variants, rounds, seed):
    order = list(schedule(variants, rounds, seed))
    each_round = [sorted(order[at : at + variants]) for at in range(0, len(order), variants)]
    assert each_round == [list(range(variants))] * rounds
    assert order == list(schedule(variants, rounds, seed))


def test_the_seed_changes_the_order():
    assert list(schedule(4, 5, 0)) != list(schedule(4, 5, 1))
