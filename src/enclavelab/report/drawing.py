"""A view's charts in Vega-Lite, and their theme.

Users' text is only ever a value in a chart's data. Fields have fixed names, and titles go
through `_title`, since Vega-Lite pastes them into expressions.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt

from enclavelab.report.charts import Axis, Bar, BarChart, LineChart, Point, scaled
from enclavelab.report.view import BASES

# Okabe and Ito's palette for colour-blind readers, with its faint yellow last, and then three
# of Paul Tol's muted colours.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#F0E442"),
    *("#332288", "#882255", "#999933"),
)
INK = "#1f2933"
# Only the first is solid, up to the most lines of a chart, so that none hides an equal one.
_DASHES = ([1, 0], [7, 3], [2, 2], [8, 3, 2, 3], [12, 4], [4, 4], [2, 5], [3, 9], [10, 8])
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
_HEIGHT = 260
_ROW_HEIGHT = 26
_MOST_MARKERS = 40  # to a line; past this they hide it
_NUMBER_WIDTH = 8  # in pixels, of the narrowest part of a bar that holds its number
_TICKS = 6
_WIDE_SPAN = 25  # of the values, past which an axis is logarithmic
_NUMBER = ",.4~r"

THEME: dict[str, Any] = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "range": {"category": COLOURS, "heatmap": {"scheme": "cividis"}},
    "mark": {"color": COLOURS[0]},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "labelColor": INK,
        "titleColor": INK,
        "gridColor": "#e8ebee",
        "domainColor": "#9aa5b1",
        "tickColor": "#9aa5b1",
    },
    "axisQuantitative": {"tickCount": _TICKS, "labelOverlap": "greedy", "labelSeparation": 6},
    "axisBand": {"ticks": False, "labelPadding": 6},
    "legend": {"orient": "top", "labelFontSize": 12, "titleFontSize": 12, "symbolOpacity": 1},
    "title": {"anchor": "start", "fontSize": 15, "color": INK, "subtitlePadding": 6, "offset": 12},
}


def drawing(chart: BarChart | LineChart) -> alt.LayerChart:
    """With its data inline and no width: it takes that of the page."""
    if isinstance(chart, BarChart):
        x, size = _settled(chart.x, [bar.value for bar in chart.items])
        bars = [b._replace(value=b.value / size, **_ends(b, size)) for b in chart.items]
        draw = {"bars": _bars, "stacked": _stacked_bars, "heat map": _heat_map}[chart.form]
        return _marked(draw(bars, x), x)
    x, wide = _settled(chart.x, [point.x for point in chart.items])
    y, high = _settled(chart.y, [point.y for point in chart.items])
    points, dots = (
        [p._replace(x=p.x / wide, y=p.y / high, **_ends(p, high)) for p in each]
        for each in (chart.items, chart.dots)
    )
    lines = _lines(points, x, y, chart.form)
    return _marked(_over_dots(lines, dots, x, y) if dots else lines, x)


def _settled(axis: Axis, values: Sequence[float]) -> tuple[Axis, float]:
    """With the unit, scale and ticks that suit the values; and what to divide them by."""
    least = [min(filter(None, values), default=0)]
    unit, size = scaled(axis.unit, least if axis.unit == "B" else values)
    title = f"{axis.title} ({unit})" if unit else axis.title
    span = [*values, *(axis.mark[1:] if axis.mark else ())]
    is_wide = min(span) > 0 and max(span) > _WIDE_SPAN * min(span)
    fractions = axis.format == "d" and not all((value / size).is_integer() for value in values)
    return axis._replace(
        title=f"{title}, {axis.hint}" if axis.hint else title,
        log=is_wide if axis.log is None else axis.log,
        format=",~r" if fractions else axis.format,
        mark=axis.mark and (axis.mark[0], axis.mark[1] / size),
    ), size


def _ends(item: Point | Bar, size: float) -> dict[str, Any]:
    return {"low": item.low and item.low / size, "high": item.high and item.high / size}


def _lines(points: Sequence[Point], x: Axis, y: Axis, form: str) -> alt.LayerChart:
    """A line for each series, in the order given, with any intervals."""
    shown = [p for p in points if (p.x > 0 or not x.log) and (p.y > 0 or not y.log)]
    names = _distinct(point.series for point in shown)
    base = _chart(shown, y).encode(x=alt.X("x:Q", **_along(x, [point.x for point in shown])))
    up = _along(y, [point.y for point in shown])
    colour = _by_series(alt.Color, names, COLOURS)
    layers = []
    if any(point.low is not None for point in shown):
        bands = form == "bands"
        interval = base.mark_area(fillOpacity=0.15, opacity=1) if bands else base.mark_rule()
        layers.append(interval.encode(alt.Y("low:Q", **up), alt.Y2("high:Q"), *colour))
    base = base.encode(alt.Y("y:Q", **up), *colour)
    crowded = len(shown) > _MOST_MARKERS * len(names)
    line = base.mark_line(interpolate="step-after" if form == "steps" else "linear")
    dashes = _by_series(alt.StrokeDash, names, _DASHES)
    if not crowded:  # the legend shows markers, whose outlines would be dashed too
        dashes = [dash.legend(symbolStrokeWidth=0) for dash in dashes]
    layers.append(line.encode(*dashes, order="order:Q"))
    markers = base.mark_point(filled=True, size=55, opacity=0 if crowded else 0.9).encode(
        *([] if crowded else _by_series(alt.Shape, names, _SHAPES)),
        tooltip=[_tip("x", x), _tip("y", y), *_more_tips(shown, y)],
    )
    return alt.LayerChart(layer=[*layers, markers], height=_HEIGHT)


def _bars(items: Iterable[Bar], x: Axis) -> alt.LayerChart:
    """A bar for each label and series, with any intervals. On a log axis, which has no zero for
    a bar to start from, a marker."""
    shown = [bar for bar in items if bar.value > 0 or not x.log]
    names = _distinct(bar.series for bar in shown)
    base = _rows(shown, x).encode(tooltip=_bar_tips(shown, x))
    side_by_side = len({bar.label for bar in shown}) < len(shown) and len(names) > 1
    if side_by_side:
        base = base.encode(alt.YOffset("series:N", scale=alt.Scale(domain=names)))
    along = _along(x, [bar.value for bar in shown])
    marks = (
        base.mark_point(filled=True, size=80, opacity=1).encode(
            *_by_series(alt.Shape, names, _SHAPES)
        )
        if x.log
        else base.mark_bar()
    )
    value = alt.X("value:Q", stack=None, **along)
    layers = [marks.encode(value, *_by_series(alt.Color, names, COLOURS))]
    if any(bar.low is not None for bar in shown):
        interval = base.mark_rule(color=INK, strokeWidth=1.5)
        layers.append(interval.encode(alt.X("low:Q", **along), alt.X2("high:Q")))
    step = 16 * len(names) + 8 if side_by_side else _ROW_HEIGHT
    return alt.LayerChart(layer=layers, height=step * len({bar.label for bar in shown}))


def _stacked_bars(items: Iterable[Bar], x: Axis) -> alt.LayerChart:
    """A bar for each label, of a part for each series. Parts are in the legend's order, and each
    that has the room holds its number in the legend, so that colour is not needed."""
    shown = list(items)
    names = _distinct(bar.series for bar in shown)
    base = _rows(sorted(shown, key=lambda bar: names.index(bar.series)), x, shown).encode(
        order="order:Q", tooltip=_bar_tips(shown, x)
    )
    value = alt.X("value:Q", stack="zero", **_along(x, []))
    colour = [
        each.legend(labelExpr=f"{_place('datum.value')} + '. ' + datum.label")
        for each in _by_series(alt.Color, names, COLOURS)
    ]
    layers = [base.mark_bar(stroke="white", strokeWidth=1).encode(value, *colour)]
    if len(names) > 1:
        fits = f"abs(scale('x', datum.value) - scale('x', 0)) >= {_NUMBER_WIDTH}"
        is_dark = "luminance(scale('color', datum.series)) < 0.2"
        numbers = base.mark_text(
            text=alt.ExprRef(f"{fits} ? {_place('datum.series')} : ''"),
            fill=alt.ExprRef(f"{is_dark} ? 'white' : 'black'"),
            aria=False,
        )
        layers.append(numbers.encode(value.bandPosition(0.5)))
    return alt.LayerChart(layer=layers, height=_ROW_HEIGHT * len({bar.label for bar in shown}))


def _place(series: str) -> str:
    """A Vega expression for a series' number in the legend."""
    return f"(indexof(domain('color'), {series}) + 1)"


def _heat_map(tiles: Iterable[Bar], value: Axis) -> alt.LayerChart:
    shown = [tile for tile in tiles if tile.value > 0 or not value.log]
    rows = _distinct(tile.label for tile in shown)
    columns = _distinct(tile.series for tile in shown)
    base = _chart(shown, value).encode(
        alt.X("series:N", title=None, scale=alt.Scale(domain=columns), axis={"labelAngle": -35}),
        alt.Y("label:N", title=None, scale=alt.Scale(domain=rows)),
        tooltip=_bar_tips(shown, value),
    )
    colour = alt.Color(
        "value:Q",
        title=_title(value.title),
        scale=alt.Scale(type="log" if value.log else "linear"),
        legend=alt.Legend(format=value.format, titleLimit=320, tickCount=4),
    )
    cells = base.mark_rect(stroke="white").encode(colour)
    return alt.LayerChart(layer=[cells], height=_ROW_HEIGHT * len(rows))


def _marked(chart: alt.LayerChart, axis: Axis) -> alt.LayerChart:
    if axis.mark is None:
        return chart
    base = alt.Chart({"values": [{"label": axis.mark[0], "at": axis.mark[1]}]}).encode(x="at:Q")
    text = base.mark_text(dy=-7, color=INK).encode(y=alt.value(0))
    rule = base.mark_rule(color=INK, strokeDash=[4, 3])
    return alt.LayerChart(layer=[chart, rule, text.encode(text="label:N")], height=chart.height)


def _over_dots(chart: alt.LayerChart, dots: Sequence[Point], x: Axis, y: Axis) -> alt.LayerChart:
    """The chart in front of grey dots, on its own axes."""
    behind = (
        _chart(dots, y)
        .mark_circle(color="#9aa5b1", size=28)
        .encode(
            alt.X("x:Q", **_along(x, [])),
            alt.Y("y:Q", **_along(y, [])),
            tooltip=[_tip("x", x), _tip("y", y)],
        )
    )
    return alt.LayerChart(layer=[behind, chart], height=chart.height)


def _chart(items: Sequence[Point | Bar], value: Axis) -> alt.Chart:
    rows = [item._asdict() | {"order": order} for order, item in enumerate(items)]
    for row in rows:
        if value.log and row.get("low") is not None and row["low"] <= 0:
            row["low"] = row["high"] = None
    return alt.Chart({"values": rows})


def _rows(items: Sequence[Bar], x: Axis, order: Sequence[Bar] = ()) -> alt.Chart:
    labels = _distinct(bar.label for bar in order or items)
    scale = alt.Scale(domain=labels, type="band", paddingInner=0.25, paddingOuter=0.15)
    guides = {"grid": x.log}  # to lead the eye from a label to its marker
    return _chart(items, x).encode(alt.Y("label:N", title=None, scale=scale, axis=guides))


def _along(axis: Axis, values: Sequence[float]) -> dict[str, Any]:
    ticks: dict[str, Any] = {"format": axis.format}
    if axis.format == "d":
        ticks["tickMinStep"] = 1
        least, most = min([*values, 0] if axis.zero else values, default=0), max(values, default=0)
        if values and most - least <= _TICKS:  # or Vega puts ticks at the halves
            ticks["values"] = list(range(int(least), int(most) + 1))
    if axis.log and 1 < len(distinct := sorted(set(values))) <= 12 and axis.format == "d":
        ticks["values"] = distinct
    elif axis.log and values and max(values) > 100 * min(values):
        ticks["tickCount"] = 3  # labels only the powers of ten
    scale: dict[str, Any] = (
        {"type": "log", "nice": False, "padding": 10} if axis.log else {"zero": axis.zero}
    )
    if axis.domain:
        scale["domain"] = axis.domain
    title = f"{axis.title}, log scale" if axis.log else axis.title
    return {"title": _title(title), "scale": scale, "axis": ticks}


def _by_series(channel: type[Any], names: list[str], styles: Sequence[Any]) -> list[Any]:
    """The encoding that tells series apart, or none if there is only a nameless one."""
    if not any(names):
        return []
    order = list(BASES) if BASES.keys() >= set(names) else names  # a basis keeps its colour
    scale = alt.Scale(domain=names, range=[styles[order.index(n) % len(styles)] for n in names])
    return [channel("series:N", scale=scale, title=None)]


def _tip(field: str, axis: Axis, title: str = "") -> alt.Tooltip:
    digits = {"%": ".3~%", "d": ",d"}.get(axis.format[-1:], _NUMBER)
    return alt.Tooltip(f"{field}:Q", title=title or _title(axis.title), format=digits)


def _bar_tips(items: Sequence[Bar], x: Axis) -> list[alt.Tooltip]:
    return [alt.Tooltip("label:N", title="Name"), _tip("value", x), *_more_tips(items, x)]


def _more_tips(items: Sequence[Point | Bar], value: Axis) -> list[alt.Tooltip]:
    tips = []
    if any(item.low is not None for item in items):
        tips += [_tip("low", value, "From"), _tip("high", value, "To")]
    if any(item.series for item in items):
        tips.append(alt.Tooltip("series:N", title="Series"))
    if any(item.note for item in items):
        tips.append(alt.Tooltip("note:N", title="Note"))
    return tips


def _title(text: str) -> str:
    """Without the characters that would end a string in a Vega expression."""
    return " ".join(text.split()).translate(str.maketrans('"\\', "”＼"))  # noqa: RUF001


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
