"""A flame graph in Vega, which Vega-Lite cannot describe.

Users' text is only ever a value in the data. `template/flame.js` drives it by its signals.
"""

from typing import Any

from enclavelab.report.charts import FlameGraph
from enclavelab.report.drawing import INK, THEME

_ROW = 24  # pixels, which a finger can hit
_PICTURE_ROWS = 60
_LEAST_LABEL = 24
_HAIRLINE = 4  # a box that is narrower adds no row to the graph
_OWN, _OTHER, _FOUND = "#8ecbf0", "#dde2e7", "#E69F00"


def drawing(graph: FlameGraph, width: int) -> dict[str, Any]:
    """Callers are above what they call, so a deep graph opens with its outermost frames."""
    boxes = [box._asdict() | {"id": number} for number, box in enumerate(graph.items)]
    span = "datum.right - datum.left"
    is_found = "query && datum.id && indexof(lower(datum.name + ' ' + datum.where), query) >= 0"
    place = {"x": {"field": "left"}, "y": {"signal": f"datum.depth * {_ROW}"}}
    outline = place | {"x2": {"field": "right"}, "height": {"value": _ROW}}
    tree = [
        {"type": "stratify", "key": "id", "parentKey": "parent"},
        _formula("seconds", "cause < 0 ? datum.itself : datum.by_cause[cause]"),
        {"type": "partition", "field": "seconds", "size": [1, 1]},
        _formula("found", is_found),
    ]
    placed = [
        _formula("left", "clamp((datum.x0 - zoomed.x0) * stretch, 0, width)"),
        _formula("right", "clamp((datum.x1 - zoomed.x0) * stretch, 0, width)"),
        {"type": "filter", "expr": f"{span} >= 0.5"},
    ]
    deepest = [
        {"type": "filter", "expr": f"{span} >= {_HAIRLINE} && datum.depth < rows"},
        {"type": "extent", "field": "depth", "signal": "depths"},
    ]
    fill = f"datum.found ? '{_FOUND}' : datum.is_own ? '{_OWN}' : '{_OTHER}'"
    box = outline | {
        "fill": {"signal": fill},
        "stroke": {"value": "white"},
        "strokeWidth": {"signal": f"min(1, ({span}) / 4)"},
        "cursor": {"value": "pointer"},
    }
    label = {
        "dx": {"value": 4},
        "dy": {"value": _ROW / 2},
        "baseline": {"value": "middle"},
        "text": {"signal": f"{span} < {_LEAST_LABEL} ? '' : datum.name"},
        "limit": {"signal": f"max({span} - 7, 1)"},
        "fontWeight": {"signal": "datum.is_own ? 'bold' : 'normal'"},
    }
    underline = outline | {
        "y": {"signal": f"(datum.depth + 1) * {_ROW} - 4"},
        "height": {"value": 3},
        "fill": {"value": INK},
    }
    return {
        "width": width,
        "autosize": {"type": "pad"},
        "background": THEME["background"],
        "config": {
            "text": {"font": THEME["font"], "fontSize": 12, "fill": INK},
            "title": THEME["title"] | {"font": THEME["font"], "subtitleFont": THEME["font"]},
        },
        "signals": [
            {"name": "cause", "value": -1},
            {"name": "query", "value": ""},
            {"name": "zoom", "value": 0},
            {"name": "chosen", "value": -1},
            {"name": "rows", "value": _PICTURE_ROWS},
            {"name": "zoomed", "update": "data('zoomed')[0]"},
            {"name": "stretch", "update": "width / (zoomed.x1 - zoomed.x0)"},
            {"name": "height", "update": f"(depths[1] + 1) * {_ROW}"},
        ],
        "data": [
            {"name": "tree", "values": boxes, "transform": tree},
            _picked("zoomed", "tree", "datum.id == zoom"),
            {"name": "placed", "source": "tree", "transform": placed},
            {"name": "deepest", "source": "placed", "transform": deepest},
            _picked("shown", "placed", "datum.depth <= depths[1]"),
            _picked("found", "shown", "datum.found"),
            _picked("chosen", "shown", "datum.id == chosen"),
        ],
        "marks": [
            _marks("rect", "shown", box) | {"name": "boxes", "interactive": True},
            _marks("text", "shown", place | label) | {"name": "names"},
            _marks("rect", "found", underline) | {"name": "underlines"},
            _marks("rect", "chosen", outline | {"stroke": {"value": INK}}) | {"name": "outline"},
        ],
    }


def _formula(field: str, expression: str) -> dict[str, str]:
    return {"type": "formula", "as": field, "expr": expression}


def _picked(name: str, source: str, test: str) -> dict[str, Any]:
    return {"name": name, "source": source, "transform": [{"type": "filter", "expr": test}]}


def _marks(kind: str, data: str, look: dict[str, Any]) -> dict[str, Any]:
    drawn = {"from": {"data": data}, "encode": {"update": look}}
    return {"type": kind, "interactive": False, "aria": False} | drawn
