import itertools
import pickle

import numpy as np
import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs.parameters import Parameter
from enclavelab.tuning.search.constraints import constraint
from enclavelab.tuning.search.space import Space, dimension, dimension_of


def space_of(*rules, **values):
    dimensions = tuple(dimension_of(name, each) for name, each in values.items())
    return Space(dimensions, tuple(constraint(rule, values) for rule in rules))


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ({"min": 1, "max": 4}, (1, 2, 3, 4)),
        ({"min": 20, "max": 42, "step": 10, "default": 32}, (20, 30, 32, 40)),
        ({"min": 0, "max": 0.3, "step": 0.1}, (0.0, 0.1, 0.2, 0.3)),
        ({"min": 4, "max": 16, "log": True}, (4, 5, 6, 7, 8, 10, 11, 13, 16)),
        ({"min": 0.5, "max": 0.5}, (0.5,)),
        ({"choices": [8, 2, 4]}, (2, 4, 8)),
        ({"choices": ["O2", "O1", "O2"]}, ("O2", "O1")),
        ({"choices": [False, True]}, (False, True)),
        ({"default": "x"}, ("x",)),
    ],
)
def test_the_values_of_a_parameter(table, values):
    assert repr(dimension("p", Parameter.model_validate(table)).values) == repr(values)


def test_a_log_range_holds_the_doublings_of_its_minimum():
    values = dimension("p", Parameter(min=1, max=2**40, log=True)).values
    assert {2**power for power in range(41)} <= set(values)
    assert len(values) < 200


def test_numbers_that_grow_by_ratios_are_evenly_spread():
    assert dimension_of("p", [1, 10, 100]).coordinates[1, 0] == pytest.approx(0.5)
    assert dimension_of("p", np.arange(1, 4)).coordinates[1, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (space_of, "The space is empty"),
        (lambda: space_of(a=[]), "'a' has no values"),
        (lambda: space_of(a="fast"), "not a collection"),
        (lambda: space_of(a=3), "not a collection"),
        (lambda: space_of(a=range(10**30)), "more than 100,000 values"),
        (lambda: space_of(a=itertools.count()), "more than 100,000 values"),
        (lambda: dimension("a", Parameter(min=0, max=1, step=1e-9)), "more than 100,000 values"),
        (lambda: dimension("a", Parameter(min=0, max=float("inf"))), "endless"),
        (lambda: constraint("thread < 2", ["threads"]), "Did you mean 'threads'"),
        (lambda: constraint("a = 2", ["a"]), "not an expression"),
        (lambda: constraint("", ["a"]), "not an expression"),
        (lambda: constraint("a.real > 1", ["a"]), "cannot hold 'a.real'"),
        (lambda: constraint("a > 1", ["a"])({"a": "x"}), "cannot be worked out"),
    ],
)
def test_mistakes_are_named(make, cause):
    with pytest.raises(BadInput, match=cause):
        make()


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ({"a": 11, "b": True}, "a = 11, which is outside its bounds.\nUse a number from 0 to 10"),
        ({"a": True, "b": True}, "a = True"),
        ({"a": 2, "b": 1}, "b = 1, which is not one of its choices"),
        ({"a": 2}, "no value for b"),
        ({"a": 2, "b": True, "c": 0}, "'c', which is not a parameter"),
        ({"a": 10, "b": True}, "breaks the constraint 'a < 9'"),
    ],
)
def test_a_bad_start_is_named(start, cause):
    with pytest.raises(BadInput, match=cause):
        space_of("a < 9", a=range(0, 11, 2), b=[False, True]).including(start)


def test_a_start_between_two_values_joins_them():
    assert space_of(a=range(0, 5, 2)).including({"a": 3}).dimensions[0].values == (0, 2, 3, 4)


def test_true_is_not_one():
    space = space_of(a=[0, 1, False, True])
    assert [space.point({"a": value}) for value in (True, 1, 1.0)] == [(3,), (1,), (1,)]


@pytest.mark.parametrize("size", [5, 1000])
def test_the_constraint_that_nothing_meets_is_named(size):
    space = space_of("a >= 0", "a + b < 0", a=range(size), b=range(size))
    with pytest.raises(BadInput, match=r"meets the constraint 'a \+ b < 0'\."):
        space.including({"a": 0, "b": 0})


@pytest.mark.parametrize("size", [20, 1000])
def test_tight_constraints_still_give_varied_samples(size):
    space = space_of("a == b", "b == c", a=range(size), b=range(size), c=range(size))
    random = np.random.default_rng(0)
    points = {space.sample(random) for _ in range(30)}
    assert all(a == b == c for a, b, c in points)
    assert len(points) > 3


def test_a_constraint_pickles_and_a_zero_divisor_breaks_it():
    rule = pickle.loads(pickle.dumps(constraint("a / b < 2 and c in ['x']", "abc")))
    assert [rule({"a": 1, "b": b, "c": "x"}) for b in (1, 0)] == [True, False]
