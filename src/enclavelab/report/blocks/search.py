"""Charts of one search, or of several side by side. Each is given under its name."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from enclavelab.report import charts
from enclavelab.report.blocks.common import is_wide, scaled, sentences, thinned
from enclavelab.report.charts import Axis, Point
from enclavelab.report.terminal.study import DERIVED, shared_latency
from enclavelab.report.terminal.text import shell_line
from enclavelab.report.view import Chart
from enclavelab.results.study import CurvePoint, Goal, Study

_MOST_STEPS = 100
_MOST_DOTS = 400


def goal_axis(goal: Goal, values: Sequence[float]) -> tuple[Axis, float]:
    """With what to divide the values by."""
    unit, size = scaled(goal.unit, values)
    name = f"{goal.metric} ({unit})" if unit else goal.metric
    return Axis(f"{name}, {'higher' if goal.maximize else 'lower'} is better"), size


def subject(study: Study) -> str:
    """As for a run, the platform is named only where its prices were charged."""
    priced = [study.settings.platform, study.settings.runtime] if study.basis == "emulated" else []
    return f"{shell_line(study.command)}\n{', '.join([f'on {study.on}', *priced])}"


def goal_column(name: str, goal: Goal) -> str:
    return f"{name} ({goal.unit})" if goal.unit else name


def convergence(slug: str, title: str, studies: Mapping[str, Study]) -> Iterator[Chart]:
    """The best so far. One search alone also has a dot for each trial."""
    steps = [step for name, study in studies.items() for step in _steps(name, study)]
    if not steps:
        return
    first, *others = studies.values()
    kept = [
        (number, trial.value)
        for number, trial in enumerate([] if others else first.trials, 1)
        if trial.value is not None and not trial.broken_limits
    ]
    y, size = goal_axis(first.objective, [step.y for step in steps])
    dots = [Point(number, value / size) for number, value in thinned(kept, _MOST_DOTS)]
    x, y = Axis("Trials finished", format="d"), y._replace(zero=False)
    chart = charts.lines([step._replace(y=step.y / size) for step in steps], x, y, steps=True)
    caption = "The best trial so far includes luck: only the fresh runs show the gain."
    if dots:
        chart = charts.over_dots(chart, dots, x, y)
        sample = f"{len(dots):,} of the {len(kept):,}" if len(dots) < len(kept) else "the"
        caption += f" Grey dots are {sample} trials that ran within the limits."
    yield Chart(slug, title, first.basis, chart, caption)


def _steps(name: str, study: Study) -> list[Point]:
    best = [
        Point(s.trials, s.best_value, name) for s in study.convergence if s.best_value is not None
    ]
    changes = [after for before, after in pairwise(best) if before.y != after.y]
    return thinned(list(dict.fromkeys([*best[:1], *changes, *best[-1:]])), _MOST_STEPS)


def load_curves(
    slug: str, title: str, study: Study, curves: Mapping[str, Sequence[CurvePoint]]
) -> Iterator[Chart]:
    every = [point for points in curves.values() for point in points]
    kind = shared_latency(every)
    varied = study.load_curve.varied if study.load_curve else ""
    points = [
        Point(each.throughput, each.latency[kind], name, note=f"{varied} = {each.level:,}")
        for name, curve in curves.items()
        for each in curve
        if each.throughput is not None and kind in each.latency
    ]
    if not points:
        return
    unit, size = scaled("s", (point.y for point in points))
    failed = sum(bool(point.error) for point in every)
    yield Chart(
        slug,
        title,
        study.basis,
        charts.lines(
            [point._replace(y=point.y / size) for point in points],
            Axis("Throughput (operations a second)"),
            Axis(f"Latency, {kind} ({unit})", log=is_wide(point.y for point in points)),
        ),
        sentences(
            f"Each line follows a rising load ({varied}). Lower and further right is better.",
            DERIVED if any(point.derived for point in every) else "",
            f"{failed:,} of its {len(every):,} points failed." if failed else "",
        ),
    )
