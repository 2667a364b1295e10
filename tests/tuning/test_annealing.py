"""The annealers against section 6 of the SGXTuner paper."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from enclavelab.core.errors import BadInput
from enclavelab.tuning.strategies.annealing import Schedule
from enclavelab.tuning.strategies.interface import StrategySetup
from enclavelab.tuning.strategies.mir import IndependentRuns
from enclavelab.tuning.strategies.prsa import Recombinative
from enclavelab.tuning.strategies.seqsa import Sequential
from enclavelab.tuning.strategies.spisa import Spisa
from searches import TABLE_1, Driver, hill

ANNEALERS = [Sequential, Spisa, IndependentRuns, Recombinative]
START = (8, 8, 8, 8, 8, 8)
SETUP = StrategySetup(TABLE_1, START, slots=3)
FROZEN = {"initial_temperature": 1e-9}
BOILING = {"initial_temperature": 1e12, "cooling": 0.99}


def schedule(**options):
    return Schedule(replace(SETUP, options=options), np.random.default_rng(0))


def distance(one, other):
    return sum(a != b for a, b in zip(one, other, strict=True))


def test_the_first_temperature_accepts_98_percent_of_usual_bad_moves():
    run = schedule()
    for offered in [97, 105] * 5:
        assert run.temperature == math.inf
        run.step(100, offered)
    assert math.exp(-4 / run.initial_temperature) == pytest.approx(0.98)
    accepted = [run.accepts(100, 96) for _ in range(5000)]
    assert np.mean(accepted) == pytest.approx(0.98, abs=0.006)


@pytest.mark.parametrize("step", [0, 1234, 10_000])
def test_cooling_is_equation_3(step):
    run = schedule(initial_temperature=500, final_temperature=2)
    run.steps = step
    assert run.temperature == pytest.approx(500 * math.exp(-math.log(500 / 2) * step / 10_000))


@pytest.mark.parametrize(
    ("budget", "steps", "patience"), [(None, 10_000, 300), (5001, 5000, 150), (101, 100, 65)]
)
def test_the_limits_are_the_papers_or_follow_the_budget(budget, steps, patience):
    run = Schedule(replace(SETUP, budget=budget), np.random.default_rng(0))
    assert (run.most_steps, run.patience) == (steps, patience)


def test_only_a_move_that_is_no_worse_clears_the_rejections():
    run = schedule(**BOILING)
    seen = [(run.step(5, offered), run.rejections) for offered in (None, None, 4, 5)]
    assert seen == [(False, 1), (False, 2), (True, 2), (True, 0)]


@pytest.mark.parametrize("kind", ANNEALERS)
def test_it_stops_at_the_last_step(kind):
    driver = Driver(kind, replace(SETUP, options={"steps": 40})).run(1000)
    assert len(driver.told) == 1 + 40 * (3 if kind is IndependentRuns else 1)
    assert driver.strategy.finished


@pytest.mark.parametrize(
    ("kind", "steps"),
    [(Sequential, 300), (Spisa, 5 * 65), (IndependentRuns, 900), (Recombinative, 300)],
)
def test_it_stops_after_300_rejections_which_spisa_counts_between_pools(kind, steps):
    driver = Driver(kind, replace(SETUP, slots=1), lambda point: None).run(2000)
    assert len(driver.told) == 1 + steps


@pytest.mark.parametrize("kind", ANNEALERS)
def test_the_objectives_unit_changes_nothing(kind):
    setup = replace(SETUP, budget=200)
    scaled = Driver(kind, setup, lambda point: hill(point) / 2**30).run(200)
    assert scaled.points == Driver(kind, setup).run(200).points


@pytest.mark.parametrize("kind", ANNEALERS)
def test_it_climbs_a_hill_and_recommends_the_best_found(kind):
    driver = Driver(kind, replace(SETUP, budget=1000)).run(1000)
    assert hill(driver.strategy.recommend()) == max(map(hill, driver.points)) >= 96


@pytest.mark.parametrize("kind", ANNEALERS)
@pytest.mark.parametrize(
    ("stop", "change"),
    [(150, {"budget": 300}), (150, {"budget": 300, "slots": 2}), (90, {"slots": 7})],
)
def test_a_resume_is_exact_with_a_larger_budget_or_other_nodes(kind, stop, change):
    first = Driver(kind, replace(SETUP, budget=150, slots=5)).run(stop)
    setup = replace(first.setup, **change)
    resumed = Driver(kind, setup, hill, first.history)
    first.setup = setup
    first.strategy.replan(setup)
    assert resumed.run(setup.budget).history == first.run(setup.budget).history
    assert len(resumed.told) > stop + 30


def test_a_search_that_cannot_be_replayed_goes_on_from_its_best_state():
    first = Driver(Sequential, replace(SETUP, budget=200, seed=9)).run(100)
    resumed = Driver(Sequential, replace(SETUP, budget=400), hill, first.history)
    assert resumed.strategy.chains[0].schedule.steps == 99
    assert distance(resumed.ask(), first.strategy.recommend()) <= 2


def test_seqsa_walks_between_neighbours_one_trial_at_a_time():
    driver = Driver(Sequential, replace(SETUP, options=BOILING)).run(100)
    assert {distance(*pair) for pair in pairwise(driver.points)} == {1, 2}
    assert driver.strategy.recommend() != driver.points[-1]
    assert driver.ask() is not None
    assert driver.ask() is None


def test_spisa_empties_a_pool_of_65_then_moves_to_the_best_workers_state():
    driver = Driver(Spisa, replace(SETUP, options=FROZEN)).run(1 + 2 * 65)
    first, second = driver.points[1:66], driver.points[66:]
    assert sorted(first) == sorted(TABLE_1.neighbours(START))
    best = [point for point in first if hill(point) == max(map(hill, first))]
    assert any(sorted(second) == sorted(TABLE_1.neighbours(point)) for point in best)
    assert driver.strategy.schedule.steps == 130


def test_spisas_master_keeps_its_state_when_cold_and_leaves_it_when_hot():
    top = replace(SETUP, start=(2,) * 6)
    cold, hot = (Driver(Spisa, replace(top, options=each)).run(66) for each in (FROZEN, BOILING))
    assert cold.strategy.master.point == top.start
    assert distance(hot.strategy.master.point, top.start) == 1


def test_spisas_workers_wait_only_for_the_end_of_a_pool():
    driver, rounds = Driver(Spisa, SETUP), []
    while len(driver.told) <= 2 * 65:
        rounds.append(sum(driver.ask() is not None for _ in range(3)))
        for number in list(driver.flying):
            driver.tell(number)
    assert rounds == ([3] * 21 + [2]) * 2


def test_mirs_runs_have_their_own_starts_and_temperatures():
    driver = Driver(IndependentRuns, replace(SETUP, slots=5, budget=201))
    first = [driver.ask() for _ in range(6)]
    assert first.pop() is None
    assert [distance(point, START) <= 2 for point in first] == [True] + [False] * 4
    schedules = [chain.schedule for chain in driver.run(201).strategy.chains]
    assert len({each.initial_temperature for each in schedules}) == 5
    assert [each.steps for each in schedules] == [40] * 5


def test_prsas_children_are_crossed_and_mutated_and_compete_with_their_parents():
    driver = Driver(Recombinative, replace(SETUP, options=FROZEN)).run(12)
    parents = [state.point for state in driver.strategy.population]
    assert sorted(parents) == sorted(driver.points)
    children = [driver.ask() for _ in range(13)]
    assert children.pop() is None
    crosses = {a[:cut] + b[cut:] for a in parents for b in parents for cut in range(1, 6)}
    assert all(any(distance(child, cross) == 1 for cross in crosses) for child in children)
    assert any(min(distance(child, parent) for parent in parents) > 1 for child in children)
    after = [state.point for state in driver.run(24).strategy.population]
    assert after != parents
    assert all(hill(new) >= hill(old) for new, old in zip(after, parents, strict=True))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Sequential, {"steps": 0}),
        (Sequential, {"probes": 2.5}),
        (Sequential, {"acceptance": 98}),
        (Sequential, {"cooling": math.nan}),
        (Sequential, {"initial_temperature": 1, "final_temperature": 2}),
        (Spisa, {"workers": 0}),
        (IndependentRuns, {"workers": -1}),
        (Recombinative, {"population": 1}),
    ],
)
def test_a_bad_option_is_named(kind, options):
    with pytest.raises(BadInput, match=list(options)[-1]):
        kind(replace(SETUP, options=options))
