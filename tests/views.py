"""Released documents to vary, and ways to read a view's charts and tables."""

import json
from typing import Any

from enclavelab.report import vega
from enclavelab.report.charts import Chart
from enclavelab.report.notes import Notes
from enclavelab.report.tables import Table
from enclavelab.report.view import View
from enclavelab.results import read_result
from support import RELEASED

LARGEST_SPECS = 600_000


def released(name: str) -> Any:
    return read_result(RELEASED / f"{name}.json")


def changed(part: Any, **fields: Any) -> Any:
    return part.model_copy(update=fields)


def with_misses() -> Any:
    """The released prediction, whose own miss-ratio curve is flat, with one that falls."""
    first, *rest = released("prediction").miss_ratio_curve
    curve = [changed(first, misses=10, miss_ratio=0.5), *rest]
    return changed(released("prediction"), miss_ratio_curve=curve)


def names(view: View) -> list[str]:
    return [each.name for each in view.blocks if not isinstance(each, Notes)]


def block(view: View, name: str) -> Any:
    (found,) = (each for each in view.blocks if getattr(each, "name", None) == name)
    return found


def data(view: View, name: str) -> list[dict[str, Any]]:
    """The rows that a chart draws, those of its marked lines included."""
    sets = vega.specification(block(view, name))["datasets"]
    return [row for rows in sets.values() for row in rows]


def spec_text(view: View, name: str) -> str:
    return json.dumps(vega.specification(block(view, name)), ensure_ascii=False)


def records(view: View, name: str) -> list[dict[str, Any]]:
    table = block(view, name)
    return [dict(zip(table.header(), row, strict=True)) for row in table.values()]


def note_texts(view: View) -> str:
    notes = (note for each in view.blocks if isinstance(each, Notes) for note in each.items)
    lines = (line for note in notes for line in (note, *note.more))
    return "\n".join(f"{n.label} {n.text} " + "\n".join(n.code) for n in lines)


def check_sound(view: View) -> None:
    """It is small, every name is its own, and every figure has a basis and is finite."""
    assert view.conclusion
    assert len(set(names(view))) == len(names(view))
    assert all(figure.basis for figure in view.figures)
    size = 0
    for each in view.blocks:
        if isinstance(each, Chart):
            spec = vega.specification(each)
            size += len(json.dumps(spec, allow_nan=False))
            assert each.basis
            assert 0 < spec["height"] <= 2000
            assert all(spec["datasets"].values())
        elif isinstance(each, Table):
            assert each.basis
            assert {len(row) for row in each.rows} == {len(each.columns)}
        else:
            assert len(each.items) <= 50
    assert size < LARGEST_SPECS
