"""Axes, labels and colours, as they are drawn."""

from xml.etree import ElementTree

import pytest

from enclavelab.report import vega
from enclavelab.report.charts import Axis, Bar, BarChart, LineChart, Point
from enclavelab.report.view import View
from enclavelab.report.views import full_view_of
from views import changed, names, released


def drawn(chart, width=820):
    spec = vega.specification(chart)
    spec["width"] = spec["params"][0]["value"] = width
    return ElementTree.fromstring(vega.svg(spec))


def labels(svg):
    """Of each axis, in order."""
    axes = (each for each in svg.iter() if "role-axis-label" in each.get("class", ""))
    return [[" ".join(label.itertext()) for label in axis] for axis in axes]


@pytest.mark.parametrize("zero", [False, True])
@pytest.mark.parametrize("most", [2, 3, 4, 7, 8, 9, 64])
def test_an_axis_of_whole_numbers_repeats_none(most, zero):
    x = Axis("threads", format="d", zero=zero)
    ticks, _ = labels(
        drawn(LineChart("name", "Title", [Point(1, 5), Point(most, 6)], x, Axis("y")))
    )
    assert len(set(ticks)) == len(ticks) > 1


def test_long_labels_stay_whole_on_a_phone():
    names = [f"emulator threads=1 calling={calling}" for calling in ("exit", "exitless")]
    assert names in labels(
        drawn(BarChart("name", "Title", [Bar(name, 1) for name in names], Axis("x")), 360)
    )


def test_a_basis_has_one_colour_in_every_chart():
    def colours(*bases):
        svg = drawn(BarChart("name", "Title", [Bar(basis, 1, basis) for basis in bases], Axis("x")))
        return [
            each.get("fill") for each in svg.iter() if each.get("aria-roledescription") == "bar"
        ]

    native, emulated = colours("native", "emulated")
    assert native != emulated
    assert colours("emulated") == [emulated]


def test_the_parts_of_a_stacked_bar_hold_their_numbers_in_the_legend():
    parts = [("x", 5, "a"), ("x", 5, "b"), ("y", 4, "c"), ("y", 0.01, "a"), ("y", 2, "b")]
    svg = drawn(
        BarChart("name", "Title", [Bar(*part) for part in parts], Axis("x"), form="stacked")
    )
    legend = [each for each in svg.iter() if "role-legend-label" in each.get("class", "")]
    assert ["".join(each.itertext()) for each in legend] == ["1. a", "2. b", "3. c"]
    (numbers,) = (each for each in svg.iter() if "mark-text role-mark" in each.get("class", ""))
    assert [each.text for each in numbers if each.text] == ["1", "2", "2", "3"]


def test_a_chart_with_nothing_to_show_is_left_out():
    zeros = [
        BarChart("bars", "Title", [Bar("a", 0)], Axis("x")),
        LineChart("line", "Title", [Point(1, 0), Point(2, 0)], Axis("x"), Axis("y")),
    ]
    assert View("", "", "", [], zeros).in_full("predicted").blocks == []
    prediction = released("prediction")
    first, *rest = (changed(point, miss_ratio=0.25) for point in prediction.miss_ratio_curve)
    for start, is_shown in ((first, False), (changed(first, miss_ratio=0.5), True)):
        view = full_view_of(changed(prediction, miss_ratio_curve=[start, *rest]))
        assert ("miss-ratio" in names(view)) == is_shown
