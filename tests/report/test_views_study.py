"""What a page shows of `tune`."""

import pytest

from enclavelab.core.units import format_times
from enclavelab.report.views import full_view_of
from enclavelab.results.measurement import Ratio
from views import block, changed, check_sound, data, names, note_texts, records, released

STUDY, CONTEST = released("study"), released("contest")


def shown(document, **fields):
    view = full_view_of(changed(document, **fields))
    check_sound(view)
    return view


def test_the_gain_is_that_of_the_fresh_runs_and_not_of_the_luckiest_trial():
    view, checked = shown(STUDY), STUDY.confirmation
    assert format_times(checked.gain.estimate) in view.conclusion
    assert "not measured on SGX" in view.conclusion
    assert view.figures[0].value == format_times(checked.gain.estimate)
    assert {row["label"]: row["value"] for row in data(view, "confirmation")} == {
        "start": checked.start_value,
        "tuned": checked.winner_value,
    }
    assert {block(view, name).basis for name in names(view)} == {"emulated"}


@pytest.mark.parametrize("verdict", ["within-noise", "worse", "fails", "breaks-limit"])
def test_a_winner_that_did_not_hold_is_no_gain(verdict):
    view = shown(STUDY, confirmation=changed(STUDY.confirmation, verdict=verdict), best=STUDY.start)
    assert view.conclusion.startswith("No real gain")
    assert view.figures[0].value == "none"
    assert block(view, "configuration").header() == ["Parameter", "Start", "Rejected"]
    assert {row["series"] for row in data(view, "load-curve")} == {"start", "rejected winner"}


def test_convergence_weights_and_the_load_curve_are_the_studys():
    view = shown(STUDY)
    best = [row for row in data(view, "convergence") if row["series"]]
    assert (best[-1]["x"], best[-1]["y"]) == (len(STUDY.trials), STUDY.convergence[-1].best_value)
    dots = [row["y"] for row in data(view, "convergence") if not row["series"]]
    assert dots == [t.value for t in STUDY.trials if t.value is not None and not t.broken_limits]
    nca = {row["label"]: row["value"] for row in data(view, "weights") if row["series"] == "NCA"}
    assert nca == {each.name: each.nca for each in STUDY.weights.parameters}
    assert {row["x"]: row["y"] for row in data(view, "load-curve")} == pytest.approx(
        {point.throughput: 1000 * point.latency["p99"] for point in STUDY.load_curve.points}
    )


def test_five_thousand_trials_keep_the_first_and_the_best():
    trials = [changed(STUDY.trials[0], number=n, value=n + 1, score=n + 1) for n in range(5000)]
    steps = [changed(STUDY.convergence[0], trials=n, best_value=n) for n in range(1, 5001)]
    view = shown(STUDY, trials=trials, convergence=steps)
    best = [row["y"] for row in data(view, "convergence") if row["series"]]
    assert (best[0], best[-1]) == (1, 5000)
    assert "400 of the 5,000" in block(view, "convergence").caption
    assert block(view, "best-trials").rows[0][:2] == [4999, 5000]


def test_trials_that_all_failed_give_their_cause():
    trials = [changed(each, value=None, score=None, error="It crashed.") for each in STUDY.trials]
    steps = [changed(step, best_value=None) for step in STUDY.convergence]
    absent = dict.fromkeys(["winner", "confirmation", "weights", "load_curve"])
    view = shown(STUDY, trials=trials, convergence=steps, **absent)
    assert names(view) == []
    assert f"{len(trials)} trials: It crashed." in note_texts(view)


def test_a_contest_names_only_a_confirmed_gain():
    def ended(entrant, verdict, gain):
        ratio = Ratio(estimate=gain, low=None, high=None)
        checked = changed(STUDY.confirmation, verdict=verdict, gain=ratio)
        return changed(entrant, study=changed(entrant.study, confirmation=checked))

    lucky, real = CONTEST.entrants[:2]
    view = shown(CONTEST, entrants=[ended(lucky, "within-noise", 9), ended(real, "gain", 1.5)])
    assert f"{real.study.strategy}'s was the largest: 1.50x" in view.conclusion
    assert [row["value"] for row in data(view, "gains") if "value" in row] == [9, 1.5]


def test_a_contest_sets_every_search_side_by_side():
    view = shown(CONTEST)
    assert [(row["From"], row["Strategy"]) for row in records(view, "searches")] == [
        (each.origin, each.study.strategy) for each in CONTEST.entrants
    ]
    assert {row["series"] for row in data(view, "convergence-random")} == {
        study.strategy for study in CONTEST.studies("random")
    }
