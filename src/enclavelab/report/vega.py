"""Drawing charts with Vega: here and now as SVG, or later in a reader's browser."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import vl_convert

from enclavelab.core.cache import cached
from enclavelab.core.files import write_text
from enclavelab.core.text import printable
from enclavelab.core.wrapping import wrap
from enclavelab.report import flame
from enclavelab.report.charts import BarChart, Drawn, FlameGraph, LineChart
from enclavelab.report.drawing import THEME, drawing

_WIDTH = 820
_LINE = 120  # characters, of a subtitle at that width
# For a legend's entry, in pixels: the symbol and the gaps, and an average letter.
_ENTRY, _LETTER = 46, 6.2


def specification(chart: Drawn, context: Sequence[str] = ()) -> dict[str, Any]:
    """With `context`, it has its title and those lines above it."""
    spec: dict[str, Any] = (
        _printable(flame.drawing(chart, _WIDTH)) if isinstance(chart, FlameGraph) else _lite(chart)
    )
    if context:
        lines = [line for text in context for line in wrap(printable(text), _LINE)]
        spec["title"] = {"text": printable(chart.title), "subtitle": lines}
        spec["padding"] = 16
    return spec


def _lite(chart: BarChart | LineChart) -> dict[str, Any]:
    """In Vega-Lite. To draw it at another width, change both `width` and the first parameter."""
    spec: dict[str, Any] = _printable(drawing(chart).to_dict(validate=False))
    del spec["$schema"]
    spec |= {
        "width": _WIDTH,
        "params": [{"name": "room", "value": _WIDTH}, *spec.get("params", ())],
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": _theme(max(map(len, _series(spec)), default=0)),
    }
    return spec


def svg(spec: dict[str, Any]) -> str:
    draw = vl_convert.vega_to_svg if "marks" in spec else vl_convert.vegalite_to_svg
    return draw(spec, allowed_base_urls=[])


@cache
def library() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. Bundling takes seconds, so it is kept."""

    def bundle(folder: Path) -> list[Path]:
        write_text(folder / "vega.js", vl_convert.javascript_bundle())  # type: ignore[call-arg]
        return [folder / "vega.js"]

    folder = cached("report", version("vl-convert-python"), bundle)
    return (folder / "vega.js").read_text(encoding="utf-8")


def _theme(longest_series: int) -> dict[str, Any]:
    """With labels and legends that keep to the room there is."""
    entry = _ENTRY + _LETTER * longest_series
    legend = {
        "columns": {"expr": f"max(1, floor(room * 0.8 / {entry:.0f}))"},
        "labelLimit": {"expr": "room * 0.6"},
    }
    # A row's label that is too long goes on to a second line, from the last space that fits.
    fits = f"floor(room * 0.4 / {_LETTER})"
    space = f"lastindexof(slice(datum.label, 0, {fits}), ' ')"
    wraps = f"length(datum.label) > {fits} && {space} > 0"
    two_lines = f"[slice(datum.label, 0, {space}), slice(datum.label, {space} + 1)]"
    rows = {
        "labelExpr": f"{wraps} ? {two_lines} : datum.label",
        "labelOffset": {"expr": f"{wraps} ? -6 : 0"},
        "labelLineHeight": 12,
    }
    return THEME | {
        "axisYBand": rows,
        # Under a narrow plot, a centred title would run off the right edge.
        "axisX": {"titleAnchor": {"expr": "room < 500 ? 'end' : 'middle'"}},
        "legend": THEME["legend"] | legend,
        "axisBand": THEME["axisBand"] | {"labelLimit": {"expr": "room * 0.4"}},
    }


def _series(spec: dict[str, Any]) -> Iterator[str]:
    for rows in spec.get("datasets", {}).values():
        yield from (row.get("series", "") for row in rows)


def _printable(value: Any) -> Any:
    """XML cannot hold control characters, nor JSON the bytes of a name that is not UTF-8."""
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
