import math
import signal
from collections import Counter

import numpy as np
import pytest

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.tuning import Budget, optimize
from enclavelab.tuning.cluster.interface import Done, LocalNode, Nodes, Site, TaskLost
from enclavelab.tuning.outcome.reruns import run_in_turn
from enclavelab.tuning.search.loop import TrialSearch
from enclavelab.tuning.search.node_speeds import NodeSpeeds
from enclavelab.tuning.search.space import Space, dimension_of
from enclavelab.tuning.search.trials import Evaluation, StudyChanged, TrialJournal
from enclavelab.tuning.storage.database import offering_fresh
from enclavelab.tuning.storage.store import open_store
from enclavelab.tuning.strategies.registry import strategy_names

GRID = {"x": range(200)}
SPACE = Space((dimension_of("x", GRID["x"]),))
UNEQUAL = {"even": 1.0, "fast": 2.0, "slow": 0.5}


class FakeNodes(Nodes):
    """They keep their own clock. A task's site has the speed of its node."""

    def __init__(self, speeds):
        self.speeds, self.running, self.now, self.busy = speeds, {}, 0.0, 0.0

    def names(self):
        return list(self.speeds)

    def idle(self):
        return [node for node in self.speeds if node not in self.running]

    def submit(self, key, task, node=None):
        assert node in self.idle()
        site = Site()
        site.speed = self.speeds[node]
        done = Done(key, task(site), node, 20 / site.speed)
        self.running[node] = self.now + done.seconds, done
        self.busy += done.seconds

    def wait(self, timeout=None):
        self.now, done = self.running.pop(min(self.running, key=lambda n: self.running[n][0]))
        return [done]


def run(evaluate, trials, **options):
    return TrialSearch(
        evaluate, SPACE, {"x": 0}, strategy="random", budget=Budget(trials), **options
    ).run()


def rising(config, site):
    return Evaluation(100.0 + config["x"])


@pytest.mark.parametrize(
    ("maximize", "sign", "power"), [(True, 1, 1), (False, 1, -1), (True, -1, -1)]
)
def test_the_speed_of_a_node_is_taken_out(maximize, sign, power):
    def evaluate(config, site):
        return Evaluation(sign * (100 + config["x"]) * site.speed**power)

    standing = run(evaluate, 80, maximize=maximize, nodes=FakeNodes(UNEQUAL))
    assert len(standing.trials) == 80
    assert standing.speeds == pytest.approx(UNEQUAL, rel=0.01)
    for trial in standing.trials:
        if not trial.reference:
            assert abs(trial.score) == pytest.approx(100 + trial.config["x"], rel=0.01)


@pytest.mark.parametrize("shift", [0.0, -1.0])
def test_a_start_that_scores_zero_or_either_sign_corrects_nothing(shift):
    def evaluate(config, site):
        return Evaluation(config["x"] + shift * (1 - site.speed))

    standing = run(evaluate, 20, nodes=FakeNodes(UNEQUAL))
    assert standing.speeds == {}
    assert all(trial.score == trial.evaluation.value for trial in standing.trials)


def test_noise_between_equal_nodes_is_mostly_not_taken_for_speed():
    random, speeds = np.random.default_rng(0), NodeSpeeds()
    for number in range(100):
        speeds.add_reference(str(number % 50), math.exp(random.normal(0, 0.1)), number == 0)
    assert np.std(np.log(list(speeds.by_node.values()))) < 0.1 / math.sqrt(2) / 3


@pytest.mark.parametrize("noise", [0.05, 0.1])
def test_three_equal_nodes_are_seldom_corrected_and_a_slow_one_is(noise):
    random = np.random.default_rng(0)

    def evaluate(config, site):
        return Evaluation(site.speed * math.exp(random.normal(0, noise)))

    def gaps(last):
        for _ in range(30):
            nodes = FakeNodes({"a": 1, "b": 1, "c": last})
            standing = run(evaluate, 60, nodes=nodes, convergence=False)
            assert sum(trial.reference for trial in standing.trials) <= 4
            yield max(standing.speeds.values()) / min(standing.speeds.values())

    assert np.median(list(gaps(1))) == 1
    assert np.median(list(gaps(0.5))) == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("trials", [1, 5, 40])
@pytest.mark.parametrize("broken", ["a", "c", "ab"])
def test_a_broken_node_is_named_and_costs_nothing(broken, trials, caplog):
    def evaluate(config, site):
        return Evaluation(error="No such program.") if site.speed > 1 else rising(config, site)

    nodes = FakeNodes({node: 1000 if node in broken else 1 for node in "abc"})
    standing = run(evaluate, trials, nodes=nodes)
    assert len(standing.trials) == trials
    assert all(trial.score and trial.node not in broken for trial in standing.trials)
    if trials > 1 or "a" in broken:
        for node in broken:
            assert caplog.text.count(f"{node} cannot run the start, and is left out. No such") == 1


@pytest.mark.parametrize("trials", [5, 40])
def test_sound_nodes_are_not_blamed_for_a_configuration(trials, caplog):
    def evaluate(config, site):
        return Evaluation(None if config["x"] else 1.0)

    assert len(run(evaluate, trials, nodes=FakeNodes(UNEQUAL)).trials) == trials
    with pytest.raises(JobFailed, match="starting configuration failed"):
        run(lambda *_: Evaluation(), trials, nodes=FakeNodes(UNEQUAL))
    assert not caplog.text


def test_ctrl_c_keeps_the_results_that_have_arrived():
    class Arrived(FakeNodes):
        def arrived(self):
            return [done for _, done in self.running.values()]

    def interrupt(standing):
        if not standing.stopped:
            raise KeyboardInterrupt

    assert len(run(rising, 30, nodes=Arrived(UNEQUAL), watch=interrupt).trials) == 3
    assert run(pytest.fail, 30, watch=interrupt).trials == []


def test_only_a_changed_study_is_offered_a_fresh_one(tmp_path):
    with open_store(tmp_path / "study.db", "study", {}) as store:
        run(rising, 1, store=store)
        with pytest.raises(StudyChanged, match="--fresh"), offering_fresh():
            run(rising, 1, store=store, seed=1)
    with pytest.raises(BadInput, match=r"begin a new study$"), offering_fresh():
        raise BadInput("Another cause.", "begin a new study")


def test_a_turn_that_kills_its_nodes_is_a_failed_run():
    class Dying(LocalNode):
        node = "first"

        def wait(self, timeout=None):
            [done] = super().wait()
            if done.key == 1:
                assert self.node == "first"
                self.node = "second"
                raise TaskLost(1, "third", 3, "node third was lost")
            return [Done(done.key, done.value, self.node, 0)]

    runs = run_in_turn([(rising, {"x": x}) for x in range(3)], Dying(), lambda *_: None, "")
    assert [(r.value, r.node) for r in runs] == [(100, "second"), (None, "third"), (102, "second")]
    assert "was lost" in runs[1].error


def test_a_small_budget_is_not_spent_on_gauging_nodes():
    standing = run(rising, 20, nodes=FakeNodes(dict.fromkeys("abcdefghij", 1.0)))
    assert Counter(trial.config["x"] for trial in standing.trials)[0] == 1


def test_fifty_nodes_are_busy_from_the_start():
    nodes = FakeNodes({f"node{number}": 1.0 for number in range(50)})
    run(rising, 200, nodes=nodes)
    assert nodes.busy == 50 * nodes.now


def test_a_node_that_is_idle_before_its_result_is_collected_is_not_gauged_twice():
    class Early(FakeNodes):
        def idle(self):
            return [node for node in self.speeds if self.running.get(node, [0])[0] <= self.now]

    standing = run(rising, 30, nodes=Early(dict.fromkeys("abc", 1.0)))
    assert [trial.node for trial in standing.trials if trial.reference] == ["b", "c", "a"]


def test_a_trial_that_kills_every_node_it_runs_on_has_failed():
    class Dying(FakeNodes):
        def wait(self, timeout=None):
            [done] = super().wait()
            if done.key == 5:
                raise TaskLost(5, done.node, 3, "node a was lost")
            return [done]

    standing = run(rising, 12, nodes=Dying(UNEQUAL))
    assert [trial.number for trial in standing.trials if trial.score is None] == [5]
    assert "node a was lost" in standing.trials[5].evaluation.error


def test_a_study_on_several_nodes_resumes_with_their_speeds(tmp_path):
    def interrupt(standing):
        if len(standing.trials) == 7 and not standing.stopped:
            raise KeyboardInterrupt

    with open_store(tmp_path / "study.db", "study", {}) as store:
        first = run(rising, 12, nodes=FakeNodes(UNEQUAL), store=store, watch=interrupt)
    with open_store(tmp_path / "study.db", "study", {}) as store:
        second = run(rising, 12, nodes=FakeNodes(UNEQUAL), store=store)
    assert (first.in_flight, second.speeds) == (3, first.speeds)
    assert all(trial in second.trials for trial in first.trials)
    assert [trial.number for trial in second.trials] == list(range(12))
    assert sum(trial.reference for trial in second.trials) == 3


def test_a_start_that_fails_stops_the_search_with_its_cause_and_log():
    calls = []

    def evaluate(config, site):
        calls.append(config)
        return Evaluation(error="It crashed.\nMend it.", log="Segmentation fault")

    with pytest.raises(JobFailed, match=r"configuration failed\. It crashed\.\nMend it") as raised:
        run(evaluate, 10)
    assert (raised.value.output, calls) == ("Segmentation fault", [{"x": 0}])


def test_a_start_that_only_breaks_a_limit_is_searched_from():
    def evaluate(config, site):
        return Evaluation(-config["x"], broken_limits=("p99",) if config["x"] < 50 else ())

    standing = run(evaluate, 30)
    allowed = [trial.config["x"] for trial in standing.trials if trial.config["x"] >= 50]
    assert standing.best == {"x": min(allowed)}
    assert standing.recommendations[0] is None


def test_the_recommendation_is_followed_trial_by_trial():
    seen = []
    standing = run(rising, 15, watch=seen.append)
    scores = [trial.score for trial in standing.trials]
    assert standing.recommendations == [np.argmax(scores[: n + 1]) for n in range(15)]
    assert [len(each.trials) for each in seen] == list(range(16))


def test_a_budget_of_time_ends_the_search_but_lets_the_start_run():
    standing = TrialSearch(
        rising, SPACE, {"x": 0}, strategy="random", budget=Budget(seconds=1e-9)
    ).run()
    assert (len(standing.trials), standing.stopped) == (1, "the budget of time is spent")


def test_ctrl_c_while_a_trial_is_written_down_does_not_lose_it():
    class Pressing(TrialJournal):
        def finish(self, trial, order):
            if order == 3:
                signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        standing = run(rising, 10, store=Pressing())
    finally:
        signal.signal(signal.SIGINT, before)
    assert (standing.interrupted, len(standing.trials)) == (True, 4)


@pytest.mark.parametrize("strategy", strategy_names())
def test_a_space_smaller_than_the_budget_ends_at_its_best(strategy):
    calls = []

    def measure(config):
        calls.append(config)
        return np.float32(config["threads"] + config["edmm"])

    start = {"threads": 1, "edmm": False}
    space = {"threads": range(1, 4), "edmm": [False, True]}
    result = optimize(measure, space, strategy=strategy, budget=40, seed=0, start=start)
    assert (result.best, result.value) == ({"threads": 3, "edmm": True}, 4)
    assert calls[0] == start
    assert len(calls) == len(result.trials) <= 40


@pytest.mark.parametrize("bad", [None, math.nan, np.inf, -math.inf, "9", [1, 2], OSError("gone")])
def test_a_failed_call_is_a_failed_trial(bad):
    def measure(config):
        if config["x"] > 3 and isinstance(bad, Exception):
            raise bad
        return bad if config["x"] > 3 else config["x"]

    result = optimize(measure, {"x": range(8)}, "random", start={"x": np.int64(0)})
    assert result.best == {"x": 3}
    assert sum(bool(trial.evaluation.error) for trial in result.trials) == 4


def test_with_no_start_given_the_first_call_may_fail():
    answers = iter([None, 1.0, 2.0])
    assert optimize(lambda _: next(answers), GRID, "random", 3).value == 2
    with pytest.raises(JobFailed, match="All 3 trials failed"):
        optimize(lambda _: None, GRID, "random", 3)


def test_minimizing_under_constraints():
    rules = ["x > 20", lambda config: config["x"] % 10 == 0]
    result = optimize(lambda c: c["x"], GRID, "random", constraints=rules, minimize=True)
    assert (result.best, result.value, len(result.trials)) == ({"x": 30}, 30, 17)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strategy": "randon"}, "Did you mean 'random'"),
        ({"options": {"heat": 1}}, "no option 'heat'"),
        ({"budget": 0}, "whole number from 1"),
        ({"budget": 2.5}, "whole number from 1"),
        ({"seed": -1}, "whole number from 0"),
    ],
)
def test_mistakes_are_named_before_anything_runs(options, cause):
    with pytest.raises(BadInput, match=cause):
        optimize(pytest.fail, GRID, **{"strategy": "random", **options})
