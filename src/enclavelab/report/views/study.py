"""What `tune` found, and whether it held when measured again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_seconds, format_times
from enclavelab.jobs.fields import as_text
from enclavelab.report.charts import (
    MOST_BARS,
    Axis,
    Bar,
    BarChart,
    LineChart,
    Point,
    shown_of,
    thinned,
)
from enclavelab.report.notes import Note, Notes, listed, noted
from enclavelab.report.tables import Cell, Column, Table, Worded, brief_table, worded
from enclavelab.report.text import job_line, sentences, shell_line
from enclavelab.report.view import Figure, Short, Shown, View
from enclavelab.report.views.bases import basis_notes, meanings, platform_heading
from enclavelab.report.views.findings import SEE_WARNINGS, finding_note
from enclavelab.report.views.ratios import interval, short_span
from enclavelab.results.study import Confirmation, CurvePoint, Goal, Study

_DERIVED = "The load gives no latency, so the mean is its connections over its throughput."
_MOST_CAUSES, _MOST_TRIALS, _MOST_ROWS, _MOST_STEPS, _MOST_DOTS = 5, 10, 6, 100, 400
_NO_GAIN = {
    "start-is-best": "the search found nothing better than the start",
    "within-noise": "the winner's difference from the start is within the noise",
    "worse": "measured again, the winner is worse than the start",
    "fails": "measured again, the winner failed",
    "breaks-limit": "measured again, the winner breaks a limit",
}


def view(study: Study, fresh: bool = False) -> View:
    """`fresh` is whether the command had --fresh, with which it would not resume."""
    setup, verdict = list(_setup(study)), list(_verdict(study))
    notes = Notes("Warnings and notes", list(_notes(study)))
    steps = Notes("To use it", list(_next_steps(study, fresh)))
    weights = noted("Weights", [study.weights.note] if study.weights else [])
    short: list[Shown] = [Notes("", verdict), _configurations(study)]
    short += [Notes("", [*setup, *weights]), notes]
    more = ["the weights"] * bool(study.weights and study.weights.parameters) + ["the trials"]
    more += ["the rising load"] * any(_curve(study))
    return View(
        "Tuning",
        subject(study),
        sentences(
            verdict[0].text,
            f"It is insecure: {', '.join(study.insecure)}." if study.insecure else "",
            f"The goal was to {setup[0].text}.",
            meanings([study.basis], study.settings),
            SEE_WARNINGS if study.findings else "",
        ),
        list(_figures(study)),
        [
            Notes("The search", setup, joined=True),
            Notes("The evidence", verdict),
            *_confirmation(study),
            _configurations(study),
            *_weights(study),
            convergence("convergence", "Convergence", {"best so far": study}),
            _progress(study),
            *_curve(study),
            _best_trials(study),
            notes,
            steps,
        ],
        headed=True,
        short=[Short(short, more, [steps])],
    )


def subject(study: Study) -> str:
    """As for a run, the platform is named only where its prices were charged."""
    where, settings = f"on {study.on}", study.settings
    if study.basis == "emulated":
        where = platform_heading(f"{where}, ", settings.platform, f", {settings.runtime}")
    return f"{job_line(study.command, study.image)}\n{where}"


def goal_column(name: str, goal: Goal) -> str:
    return f"{name} ({goal.unit})" if goal.unit else name


def _goal_axis(goal: Goal) -> Axis:
    return Axis(goal.metric, goal.unit, hint=f"{'higher' if goal.maximize else 'lower'} is better")


def _setup(study: Study) -> Iterator[Note]:
    goal = study.objective
    aim = f"{'maximize' if goal.maximize else 'minimize'} {goal.metric} on {study.on}"
    yield Note("Goal", ", ".join([aim, *goal.limits]))
    how = study.strategy + (f" with a {study.prior} prior" if study.prior else "")
    trials = counted(len(study.trials), "trial")
    if study.resumed:
        trials += f" ({study.resumed:,} from before)"
    if (nodes := len({trial.node for trial in study.trials})) > 1:
        trials += f" on {nodes} nodes"
    spent = format_seconds(study.seconds)
    yield Note("Search", f"{how}, {trials} in {spent}; {study.stopped}")
    if (counts := Counter(trial.node for trial in study.trials)).keys() - {"local"}:
        for index, (node, count) in enumerate(sorted(counts.items())):
            speed = study.speeds.get(node)
            gauged = "not gauged" if speed is None else format_times(speed)
            text = f"{node}: {counted(count, 'trial')}, speed {gauged}"
            yield Note("" if index else "Nodes", text)


def _verdict(study: Study) -> Iterator[Note]:
    checked = study.confirmation
    if study.beyond_limits:
        yield from _unmet(study)
        return
    if checked is None:
        text = "Not known yet: no winner has been measured again beside the start."
        yield Note("Result", text, "notice")
        return
    if checked.verdict == "gain":
        times = f" of {format_times(checked.gain.estimate)}" if checked.gain else ""
        yield Note("Result", f"A real gain{times} ({study.basis}).", "good")
    elif checked.verdict == "meets-limits":
        text = "No real gain, but the winner keeps within the limits, which the start does not."
        yield Note("Result", text, "good")
    else:
        text = f"No real gain: {_NO_GAIN[checked.verdict]}. Keep the start."
        yield Note("Result", text, "notice")
    if study.insecure:
        text = f"The configuration to use has {', '.join(study.insecure)}."
        yield Note("INSECURE", text, "error")
    if checked.runs:
        yield from _evidence(study, checked)


def _unmet(study: Study) -> Iterator[Note]:
    checked = study.confirmation
    again = " when measured again" if checked else ""
    text = f"No configuration kept within the limits{again}, so none was written."
    yield Note("Result", text, "risk")
    for each in study.closest:
        values = ", ".join(f"{name} = {as_text(value)}" for name, value in each.config.items())
        which = "the best trial" if each.met else "the closest trial"
        value = f"{each.metric.text(each.value)} ({study.basis})"
        yield Note("  Limit", f"{each.limit}: {which} gave {value}, with {values}")
    if checked and checked.runs:
        yield from _evidence(study, checked)
    text = "Raise --budget to search on, or loosen a limit and add --fresh: that is a new study."
    yield Note("Next", text)


def _evidence(study: Study, checked: Confirmation) -> Iterator[Note]:
    start, winner = map(study.objective.text, (checked.start_value, checked.winner_value))
    yield Note(
        "  Runs",
        f"start {start}, winner {winner} ({study.basis}; medians of "
        f"{len(checked.runs) // 2} fresh runs each, in turns)",
    )
    if (gain := checked.gain) and short_span(gain):
        text = f"{format_times(gain.estimate)}, 95% within {short_span(gain)} ({study.basis})"
        yield Note("  Ratio", text)
    for side, broken in ("start", checked.start_broken_limits), ("winner", checked.broken_limits):
        if broken:
            yield Note("  Limit", f"the {side} breaks {', '.join(broken)}")
    for side, error in dict.fromkeys((run.side, run.error) for run in checked.runs if run.error):
        yield Note("  Failed", f"the {side}: {error.splitlines()[0]}", "error")


def _side(study: Study, side: str) -> str:
    if side == "start":
        return side
    return "tuned" if study.confirmation and study.confirmation.adopted else "rejected winner"


def _figures(study: Study) -> Iterator[Figure]:
    goal = study.objective
    if checked := study.confirmation:
        if checked.verdict != "gain":
            yield Figure("Confirmed gain", "none")
        elif gain := checked.gain:
            yield Figure("Confirmed gain", format_times(gain.estimate), interval(gain))
        for side, value in ("start", checked.start_value), ("winner", checked.winner_value):
            if value is not None:
                label = f"{_side(study, side).capitalize()}: {goal.metric}"
                yield Figure(label, goal.text(value), "median of fresh runs")
    detail = f"{study.strategy}, in {format_seconds(study.seconds)}"
    if failed := study.failures().total():
        detail += f"; {failed:,} failed"
    yield Figure("Trials", f"{len(study.trials):,}", detail)


def _confirmation(study: Study) -> Iterator[BarChart]:
    if (checked := study.confirmation) is None:
        return
    bars = []
    for side, value in ("start", checked.start_value), ("winner", checked.winner_value):
        runs = [run.value for run in checked.runs if run.side == side and run.value is not None]
        if runs and value is not None:
            note = counted(len(runs), "run")
            bars.append(Bar(_side(study, side), value, "", min(runs), max(runs), note))
    title = "The start and the winner, measured again"
    caption = "Medians of fresh runs, taken in turns. Lines go from the lowest run to the highest."
    yield BarChart("confirmation", title, bars, _goal_axis(study.objective), caption)


def _configurations(study: Study) -> Table:
    """The start and any other winner, under a word for what became of it."""
    sides = {"start": study.start}
    if study.winner and study.winner != study.start:
        fate = _side(study, "winner").split()[0] if study.confirmation else "best so far"
        sides[fate] = study.winner
    names = [] if study.beyond_limits else study.start
    rows = [[name, *(as_text(values[name]) for values in sides.values())] for name in names]
    columns = [Column(side.capitalize(), side) for side in sides]
    return Table("configuration", "Configuration", ["Parameter", *columns], rows)


def _weights(study: Study) -> Iterator[Shown]:
    if study.weights is None:
        return
    weights, note = study.weights.parameters, study.weights.note
    if not weights:
        yield Notes("", [Note("Weights", note)])
        return
    rows: list[list[Cell]] = [[w.name, f"{w.nca:.0%}", f"{w.forest:.0%}", w.nca] for w in weights]
    columns = [f"Weights ({study.basis})", "NCA", "forest"]
    yield brief_table("", [*columns, Column("", role="bar")], [*rows, [note]])
    bars = [
        Bar(each.name, share, method)
        for each in weights[:MOST_BARS]
        for method, share in (("NCA", each.nca), ("forest (cross-check)", each.forest))
    ]
    caption = sentences(note, shown_of(MOST_BARS, len(weights), "heaviest"))
    axis = Axis("Share of the weight (%)", format="%")
    yield BarChart("weights", "Which parameters matter", bars, axis, caption)


def _improvements(study: Study) -> list[tuple[int, float, float]]:
    """The trials, seconds and best value: at first, whenever that changed, and at last."""
    best = [
        (s.trials, s.seconds, s.best_value) for s in study.convergence if s.best_value is not None
    ]
    changes = [after for before, after in pairwise(best) if before[2] != after[2]]
    return list(dict.fromkeys([*best[:1], *changes, *best[-1:]]))


def _progress(study: Study) -> Table:
    steps = [] if study.beyond_limits else _improvements(study)
    del steps[1 : 1 - _MOST_ROWS]
    top, text = max((abs(best) for *_, best in steps), default=0) or 1, study.objective.text
    return brief_table(
        f"Best trial so far ({study.basis}; includes luck)",
        ["", "", Column("", role="bar")],
        (
            [
                f"after {counted(trials, 'trial')}, {format_seconds(seconds)}",
                text(best),
                abs(best) / top,
            ]
            for trials, seconds, best in steps
        ),
    )


def convergence(slug: str, title: str, studies: Mapping[str, Study]) -> LineChart:
    """The best so far. One search alone also has a dot for each trial."""
    steps = [
        Point(trials, best, name)
        for name, study in studies.items()
        for trials, _, best in thinned(_improvements(study), _MOST_STEPS)
    ]
    first, *others = studies.values()
    kept = [
        Point(number, trial.value)
        for number, trial in enumerate([] if others else first.trials, 1)
        if trial.value is not None and not trial.broken_limits
    ]
    caption = "The best trial so far includes luck: only the fresh runs show the gain."
    if dots := thinned(kept, _MOST_DOTS):
        sample = f"{len(dots):,} of the {len(kept):,}" if len(dots) < len(kept) else "the"
        caption += f" Grey dots are {sample} trials that ran within the limits."
    x, y = Axis("Trials finished", format="d"), _goal_axis(first.objective)._replace(zero=False)
    return LineChart(slug, title, steps, x, y, caption, "steps", dots)


def _shared_latency(points: Sequence[CurvePoint]) -> str:
    """The most telling kind of latency that they all have."""
    measured = [point for point in points if point.latency]
    shared = (n for n in ("p99", "p95", "mean", "p50") if all(n in p.latency for p in measured))
    return next(shared, "mean")


def load_curves(
    slug: str, title: str, study: Study, curves: Mapping[str, Sequence[CurvePoint]]
) -> LineChart:
    every = [point for points in curves.values() for point in points]
    kind, failed = _shared_latency(every), sum(bool(point.error) for point in every)
    varied = study.load_curve.varied if study.load_curve else ""
    return LineChart(
        slug,
        title,
        [
            Point(each.throughput, each.latency[kind], name, note=f"{varied} = {each.level:,}")
            for name, curve in curves.items()
            for each in curve
            if each.throughput is not None and kind in each.latency
        ],
        Axis("Throughput (operations a second)"),
        Axis(f"Latency, {kind}", "s", log=None),
        sentences(
            f"Each line follows a rising load ({varied}). Lower and further right is better.",
            _DERIVED if any(point.derived for point in every) else "",
            f"{failed:,} of its {len(every):,} points failed." if failed else "",
        ),
    )


def _curve(study: Study) -> Iterator[Shown]:
    if (curve := study.load_curve) is None:
        return
    yield Notes("", noted("No curve", [curve.skipped]))
    sides = grouped(curve.points, lambda point: _side(study, point.side))
    yield load_curves("load-curve", "Throughput against latency", study, sides)
    kind = _shared_latency(curve.points)
    rows: list[list[Cell | Worded]] = []
    for level, points in grouped(curve.points, lambda point: point.level).items():
        cells: dict[str, list[Cell | Worded]] = {side: [None, None] for side in sides}
        for p in points:
            latency = worded(p.latency.get(kind), format_seconds)
            cells[_side(study, p.side)] = ["failed", None] if p.error else [p.throughput, latency]
        rows.append([f"{level:,}", *(cell for pair in cells.values() for cell in pair)])
    rows += [[_DERIVED]] if any(point.derived for point in curve.points) else []
    titles = (f"{side.split()[0]} {what}" for side in sides for what in ("op/s", kind))
    yield brief_table(f"Rising load ({study.basis})", [curve.varied, *titles], rows)
    failures = [f"at {p.level:,}: {p.error.splitlines()[0]}" for p in curve.points if p.error]
    yield Notes("", noted("Failed", failures[:1], "risk"), joined=True)


def _best_trials(study: Study) -> Table:
    scored = [trial for trial in study.trials if trial.score is not None]
    best = sorted(scored, key=lambda trial: -(trial.score or 0))[:_MOST_TRIALS]
    goal = study.objective
    return Table(
        "best-trials",
        "The best trials",
        ["Trial, from 0", goal_column(goal.metric, goal), *study.start],
        [
            [trial.number, trial.value, *(as_text(trial.config[name]) for name in study.start)]
            for trial in best
        ],
        "As measured during the search, so they include luck.",
        detail=True,
    )


def _notes(study: Study) -> Iterator[Note]:
    yield from basis_notes([study.basis], study.settings)
    yield from noted("Note", study.notes)
    yield from (finding_note(finding, graded=True) for finding in study.findings)
    if beyond := sum(bool(trial.broken_limits) for trial in study.trials):
        yield Note("Limits", f"{beyond:,} of {counted(len(study.trials), 'trial')} broke a limit")
    causes = study.failures().most_common()
    if others := sum(count for _, count in causes[_MOST_CAUSES:]):
        causes[_MOST_CAUSES:] = [("other causes", others)]
    yield from listed("Failed", (f"{counted(n, 'trial')}: {cause}" for cause, n in causes), "error")
    if study.failure_log:
        yield Note("Logs", code=[study.failure_log])


def _next_steps(study: Study, fresh: bool) -> Iterator[Note]:
    yield Note("Study", code=[f"{study.name} in {study.storage}"])
    if study.files:
        yield Note("Wrote", code=study.files)
    if study.run_command:
        yield Note("Run it", code=[shell_line(study.run_command)])
    if study.interrupted:
        again = "Run the same command" + (", without --fresh," if fresh else "")
        yield Note("Stopped", f"Every finished trial is kept. {again} to resume.", "warning")


def records(study: Study) -> Iterator[dict[str, Cell]]:
    for trial in study.trials:
        yield {
            "trial": trial.number,
            "on": study.on,
            "basis": study.basis,
            "node": trial.node,
            **{
                f"point.{name}": as_text(value) if isinstance(value, bool) else value
                for name, value in trial.config.items()
            },
            "failure": trial.error.partition("\n")[0] or None,
            "broken_limits": "; ".join(trial.broken_limits) or None,
            **trial.metrics,
        }
