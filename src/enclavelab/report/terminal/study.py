"""The screen of `tune`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import counted, format_count, format_ratio, format_seconds, format_times
from enclavelab.jobs.fields import as_text
from enclavelab.report.terminal.measurement import basis_notes
from enclavelab.report.terminal.text import (
    WIDTH,
    Paragraph,
    bar,
    fit,
    hanging,
    labelled,
    shell_line,
)
from enclavelab.results.study import Confirmation, CurvePoint, LoadCurve, Study, Values
from enclavelab.results.weights import Weights

DERIVED = "The load gives no latency, so the mean is its connections over its throughput."
_NAME = 30
_CELL = 14
_BAR = 24
_MOST_CAUSES = 5
_MOST_STEPS = 6
_NO_GAIN = {
    "start-is-best": "the search found nothing better than the start",
    "within-noise": "the winner's difference from the start is within the noise",
    "worse": "measured again, the winner is worse than the start",
    "fails": "measured again, the winner failed",
    "breaks-limit": "measured again, the winner breaks a limit",
}


def study_screen(study: Study, fresh: bool = False) -> list[Text]:
    """`fresh` is whether the command had --fresh, with which it would not resume."""
    blocks = [
        [Text(fit(shell_line(study.command), WIDTH).rstrip(), "bold"), *hanging(setup(study))],
        hanging(verdict(study)),
        () if study.beyond_limits else _configurations(study),
        _weights(study, study.weights) if study.weights else (),
        () if study.beyond_limits else _convergence(study),
        _curve(study, study.load_curve) if study.load_curve else (),
        [*hanging(study_notes(study)), *_logs(study)],
        _next_step(study, fresh),
    ]
    return [line for block in map(list, blocks) if block for line in (Text(), *block)][1:]


def _row(name: str, cells: Sequence[str], style: str = "", width: int = _NAME) -> Text:
    figures = "".join(f" {printable(cell)}".rjust(_CELL) for cell in cells)
    return Text((fit(name, width) + figures).rstrip(), style)


def setup(study: Study) -> Iterator[Paragraph]:
    goal = study.objective
    aim = f"{'maximize' if goal.maximize else 'minimize'} {goal.metric} on {study.on}"
    yield Paragraph("Goal", ", ".join([aim, *goal.limits]))
    how = study.strategy + (f" with a {study.prior} prior" if study.prior else "")
    trials = counted(len(study.trials), "trial")
    if study.resumed:
        trials += f" ({study.resumed:,} from before)"
    if (nodes := len({trial.node for trial in study.trials})) > 1:
        trials += f" on {nodes} nodes"
    spent = format_seconds(study.seconds)
    yield Paragraph("Search", f"{how}, {trials} in {spent}; {study.stopped}")
    if (counts := Counter(trial.node for trial in study.trials)).keys() - {"local"}:
        for index, (node, count) in enumerate(sorted(counts.items())):
            speed = study.speeds.get(node)
            gauged = "not gauged" if speed is None else format_times(speed)
            text = f"{node}: {counted(count, 'trial')}, speed {gauged}"
            yield Paragraph("" if index else "Nodes", text)


def verdict(study: Study) -> Iterator[Paragraph]:
    checked = study.confirmation
    if study.beyond_limits:
        yield from _unmet(study)
        return
    if checked is None:
        text = "Not known yet: no winner has been measured again beside the start."
        yield Paragraph("Result", text, "bold yellow")
        return
    if checked.verdict == "gain":
        times = f" of {format_times(checked.gain.estimate)}" if checked.gain else ""
        yield Paragraph("Result", f"A real gain{times} ({study.basis}).", "bold green")
    elif checked.verdict == "meets-limits":
        text = "No real gain, but the winner keeps within the limits, which the start does not."
        yield Paragraph("Result", text, "bold green")
    else:
        text = f"No real gain: {_NO_GAIN[checked.verdict]}. Keep the start."
        yield Paragraph("Result", text, "bold yellow")
    if study.insecure:
        text = f"The configuration to use has {', '.join(study.insecure)}."
        yield Paragraph("INSECURE", text, "bold red")
    if checked.runs:
        yield from _evidence(study, checked)


def _unmet(study: Study) -> Iterator[Paragraph]:
    checked = study.confirmation
    again = " when measured again" if checked else ""
    text = f"No configuration kept within the limits{again}, so none was written."
    yield Paragraph("Result", text, "bold red")
    for each in study.closest:
        values = ", ".join(f"{name} = {as_text(value)}" for name, value in each.config.items())
        which = "the best trial" if each.met else "the closest trial"
        value = f"{each.metric.text(each.value)} ({study.basis})"
        yield Paragraph("  Limit", f"{each.limit}: {which} gave {value}, with {values}")
    if checked and checked.runs:
        yield from _evidence(study, checked)
    text = "Raise --budget to search on, or loosen a limit and add --fresh: that is a new study."
    yield Paragraph("Next", text)


def _evidence(study: Study, checked: Confirmation) -> Iterator[Paragraph]:
    start, winner = map(study.objective.text, (checked.start_value, checked.winner_value))
    yield Paragraph(
        "  Runs",
        f"start {start}, winner {winner} ({study.basis}; medians of "
        f"{len(checked.runs) // 2} fresh runs each, in turns)",
    )
    if (gain := checked.gain) and gain.low is not None and gain.high is not None:
        within = f"{format_ratio(gain.low)}-{format_ratio(gain.high)}"
        text = f"{format_times(gain.estimate)}, 95% within {within} ({study.basis})"
        yield Paragraph("  Ratio", text)
    for side, broken in ("start", checked.start_broken_limits), ("winner", checked.broken_limits):
        if broken:
            yield Paragraph("  Limit", f"the {side} breaks {', '.join(broken)}")
    for side, error in dict.fromkeys((run.side, run.error) for run in checked.runs if run.error):
        yield Paragraph("  Failed", f"the {side}: {error.splitlines()[0]}", "bold red")


def configurations(study: Study) -> dict[str, Values]:
    """The start and any other winner, under a word for what became of it."""
    columns = {"start": study.start}
    if study.winner and study.winner != study.start:
        if study.confirmation is None:
            columns["best so far"] = study.winner
        else:
            columns["tuned" if study.confirmation.adopted else "rejected"] = study.winner
    return columns


def _configurations(study: Study) -> Iterator[Text]:
    columns = configurations(study)
    yield _row("Parameter", list(columns), "bold")
    for name in study.start:
        yield _row(name, [as_text(values[name]) for values in columns.values()])


def _weights(study: Study, weights: Weights) -> Iterator[Text]:
    if not weights.parameters:
        yield from labelled("Weights", weights.note)
        return
    yield _row(f"Weights ({study.basis})", ["NCA", "forest"], "bold")
    for each in weights.parameters:
        row = _row(each.name, [f"{each.nca:.0%}", f"{each.forest:.0%}"])
        yield Text.assemble(row, "  ", (bar(each.nca, WIDTH - len(row) - 2).rstrip(), "cyan"))
    yield from labelled("", weights.note, indent=0)


def _convergence(study: Study) -> Iterator[Text]:
    steps = [step for step in study.convergence if step.best_value is not None]
    if not steps:
        return
    changes = [b for a, b in pairwise(steps) if a.best_value != b.best_value]
    shown = {step.trials: step for step in (steps[0], *changes[2 - _MOST_STEPS :], steps[-1])}
    top = max(abs(step.best_value or 0) for step in shown.values()) or 1
    yield Text(f"Best trial so far ({study.basis}; includes luck)", "bold")
    for step in shown.values():
        when = f"after {counted(step.trials, 'trial')}, {format_seconds(step.seconds)}"
        row = _row(when, [study.objective.text(step.best_value).rjust(_CELL + 2)])
        yield Text.assemble(
            row, "  ", (bar(abs(step.best_value or 0) / top, _BAR).rstrip(), "cyan")
        )


def shared_latency(points: Sequence[CurvePoint]) -> str:
    """The most telling kind of latency that they all have."""
    measured = [point for point in points if point.latency]
    shared = (n for n in ("p99", "p95", "mean", "p50") if all(n in p.latency for p in measured))
    return next(shared, "mean")


def _curve(study: Study, curve: LoadCurve) -> Iterator[Text]:
    if curve.skipped:
        yield from labelled("No curve", curve.skipped)
        return
    latency = shared_latency(curve.points)
    tuned = "tuned" if study.best != study.start else "rejected"
    sides = dict.fromkeys(point.side for point in curve.points)
    titles = [f"{tuned if s == 'winner' else s} {t}" for s in sides for t in ("op/s", latency)]
    yield Text(f"Rising load ({study.basis})", "bold")
    yield _row(curve.varied, titles, "bold", WIDTH - 4 * _CELL)
    for level in dict.fromkeys(point.level for point in curve.points):
        cells = [cell for p in curve.points if p.level == level for cell in _cells(p, latency)]
        yield _row(f"{level:,}", cells, width=WIDTH - 4 * _CELL)
    if any(point.derived for point in curve.points):
        yield Text(DERIVED)
    if failed := next((point for point in curve.points if point.error), None):
        text = f"at {failed.level:,}: {failed.error.splitlines()[0]}"
        yield from labelled("Failed", text, "bold red")


def _cells(point: CurvePoint, latency: str) -> list[str]:
    if point.error:
        return ["failed", "-"]
    return [
        "-" if point.throughput is None else format_count(point.throughput),
        format_seconds(point.latency[latency]) if latency in point.latency else "-",
    ]


def study_notes(study: Study) -> Iterator[Paragraph]:
    yield from basis_notes([study.basis], study.settings)
    for note in study.notes:
        yield Paragraph("Note", note)
    for finding in study.findings:
        yield Paragraph("Warning", f"{finding.message} {finding.fix}", "bold yellow")
    if beyond := sum(bool(trial.broken_limits) for trial in study.trials):
        text = f"{beyond:,} of {counted(len(study.trials), 'trial')} broke a limit"
        yield Paragraph("Limits", text)
    causes = study.failures().most_common()
    for index, (cause, count) in enumerate(causes[:_MOST_CAUSES]):
        text = f"{counted(count, 'trial')}: {cause}"
        yield Paragraph("" if index else "Failed", text, "bold red")
    if others := sum(count for _, count in causes[_MOST_CAUSES:]):
        yield Paragraph("", f"{counted(others, 'trial')}: other causes")


def _logs(study: Study) -> Iterator[Text]:
    if study.failure_log:
        yield _unwrapped("Logs", study.failure_log)


def _next_step(study: Study, fresh: bool) -> Iterator[Text]:
    yield _unwrapped("Study", f"{study.name} in {study.storage}")
    for index, path in enumerate(study.files):
        yield _unwrapped("" if index else "Wrote", path)
    if study.run_command:
        yield _unwrapped("Run it", shell_line(study.run_command), "cyan")
    if study.interrupted:
        again = "Run the same command" + (", without --fresh," if fresh else "")
        text = f"Every finished trial is kept. {again} to resume."
        yield from labelled("Stopped", text, "bold yellow")


def _unwrapped(label: str, text: str, style: str = "") -> Text:
    """So that it can be copied."""
    return Text.assemble((label.ljust(10), "bold"), (printable(text), style))
