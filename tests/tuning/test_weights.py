"""Parameter weights, on functions whose answer is known."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from enclavelab.results.study import Weights
from enclavelab.tuning.search.space import Dimension, Space
from enclavelab.tuning.search.trials import Evaluation, Trial
from enclavelab.tuning.weights import nca_loss, parameter_weights

SPACE = Space(
    (
        *(Dimension(name, range(11), ordered=True) for name in "abcd"),
        Dimension("kind", ("x", "y", "z"), ordered=False),
        Dimension("fixed", (1,), ordered=True),
    )
)


def weigh(function, count, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    trials = []
    for number in range(count):
        config = SPACE.config(SPACE.sample(random))
        score = function(config)
        score = None if score is None else score + noise * random.normal()
        trials.append(Trial(number, config, Evaluation(score), score, "local", 0, 0))
    return parameter_weights(SPACE, trials)


def test_the_gradient_is_that_of_the_loss():
    random = np.random.default_rng(0)
    points, scores, weights = random.random((4, 25)), random.random(25), random.normal(size=4)
    given = (abs(points[:, :, None] - points[:, None]), abs(scores[:, None] - scores), 0.03)
    numeric = approx_fprime(weights, lambda at: nca_loss(at, *given)[0])
    assert nca_loss(weights, *given)[1] == pytest.approx(numeric, abs=1e-6)


@pytest.mark.parametrize(
    ("function", "matter"),
    [
        (lambda c: 3 * c["b"] + c["d"], ["b", "d"]),
        (lambda c: 20 * (c["kind"] == "y"), ["kind"]),
        (lambda c: 20 * (c["a"] > 5) + c["b"], ["a", "b"]),
        (lambda c: -((c["c"] - 5) ** 2), ["c"]),
    ],
)
def test_both_methods_find_what_matters_in_order(function, matter):
    weights = weigh(function, 100, noise=1)
    leading = weights.parameters[: len(matter)]
    assert [weight.name for weight in leading] == matter
    assert min(sum(w.nca for w in leading), sum(w.forest for w in leading)) > 0.8
    assert weights.agree
    assert weights.unvaried == ["fixed"]
    assert Weights.model_validate_json(weights.model_dump_json()) == weights


def test_parameters_that_matter_only_together_are_found():
    weights = weigh(lambda c: (c["a"] - 5) * (c["d"] - 5), 100, noise=1)
    assert {weight.name for weight in weights.parameters[:2]} == {"a", "d"}


@pytest.mark.parametrize(("count", "noise"), [(20, 1), (40, 1), (100, 1), (40, 0)])
def test_noise_and_equal_scores_get_no_weights(count, noise):
    weights = weigh(lambda c: 7, count, noise)
    assert (weights.outcome, weights.parameters) == ("unexplained", [])


@pytest.mark.parametrize("count", [0, 1, 30])
def test_failed_trials_do_not_make_up_the_numbers(count):
    weights = weigh(lambda c: c["b"] if c["a"] < 2 else None, count)
    assert (weights.outcome, weights.parameters) == ("too-few-trials", [])
    assert weights.trials + weights.left_out == count
