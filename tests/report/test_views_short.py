"""What a page shows of `predict`, `compare`, `configure`, `calibrate` and `doctor`."""

import pytest

from enclavelab.report.views import full_view_of
from enclavelab.results.configuration import Value
from enclavelab.results.difference import FigureChange
from enclavelab.results.finding import Finding
from views import block, changed, check_sound, data, names, note_texts, records, released

DIFFERENCE = released("difference")
PAIR = DIFFERENCE.results[0]


def shown(name, **fields):
    view = full_view_of(changed(released(name), **fields))
    check_sound(view)
    return view


def test_a_difference_gives_both_sides_with_their_bases():
    figures = [
        FigureChange(name="seconds", before=0.002, after=0.003),
        FigureChange(name="ocalls", before=0, after=5),
    ]
    pair = changed(PAIR, after=changed(PAIR.after, basis="hardware"), figures=figures)
    view = shown("difference", results=[pair])
    assert [(row["series"], row["value"]) for row in data(view, "slowdown")] == [
        ("before (predicted)", PAIR.before.slowdown.estimate),
        ("after (hardware)", PAIR.after.slowdown.estimate),
    ]
    time, ocalls = block(view, "figures-1").rows
    assert time == pytest.approx(["Time (ms)", 2, 3, 50])
    assert ocalls[1:] == [0, 5, None]


def test_of_many_pairs_the_slower_come_first():
    slower = changed(PAIR, verdict="slower", after=changed(PAIR.after, name="worse"))
    view = shown("difference", results=[changed(PAIR, verdict="same")] * 500 + [slower])
    assert view.conclusion.startswith("Of 501 pairs: 500 about the same, 1 slower")
    assert "worse" in block(view, "figures-1").title


def test_a_difference_with_no_baseline_has_no_verdict():
    pair = changed(PAIR, verdict=None, after=changed(PAIR.after, slowdown=None))
    view = shown("difference", results=[pair])
    assert not view.figures
    assert "slowdown" not in names(view)


def test_a_review_gives_its_verdict_and_each_fix():
    error = Finding(
        id="x", severity="error", key="k", line=3, message="Too small.", fix="Raise it."
    )
    view = shown("review", findings=[error], memory=None)
    assert "would fail (1 error)" in view.conclusion
    assert "line 3, k: Too small. \nFix Raise it." in note_texts(view)
    assert names(view) == []


def test_a_reviews_sizes_keep_their_proportions():
    memory = released("review").memory
    sizes = {row["label"]: row["value"] for row in data(shown("review"), "memory")}
    assert sizes["Used by the program"] / sizes["Mapped by the program"] == pytest.approx(
        memory.working_set_bytes / memory.peak_mapped_bytes
    )


def test_a_calibration_is_judged_on_what_was_kept_out():
    view = shown("calibration")
    fitted = {r["label"]: r["value"] for r in data(view, "held-out") if r["series"] == "fitted"}
    timings = released("calibration").timings
    assert fitted == {each.name: each.error(each.predicted_ns) for each in timings if each.held_out}
    assert "no evidence about hardware" in view.conclusion
    assert "held-out" not in names(shown("calibration", timings=[]))


def test_a_configuration_has_its_files_and_warns_of_an_insecure_option():
    view = shown("configuration", values=[Value(key="k", value="1", reason="Why.", insecure=True)])
    assert "1 insecure option" in view.conclusion
    assert records(view, "values") == [{"Key": "k", "Value": "1", "Reason": "Why."}]
    assert released("configuration").files[0].text in note_texts(view)


def test_a_diagnosis_lists_every_check_with_its_fix():
    view = shown("diagnosis")
    listed = [(row["Check"], row["Fix"]) for name in names(view) for row in records(view, name)]
    assert listed == [(check.name, check.fix) for check in released("diagnosis").checks]


def test_a_vm_s_costs_name_no_enclave():
    prediction = released("sev-snp/prediction")
    assert (
        "The largest cost is leaving and re-entering the VM." in full_view_of(prediction).conclusion
    )
