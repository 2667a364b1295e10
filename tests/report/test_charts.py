"""Axes, labels and colours, as they are drawn."""

from xml.etree import ElementTree

import pytest

from enclavelab.report import vega
from enclavelab.report.charts import Axis, Bar, BarChart, LineChart, Point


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
