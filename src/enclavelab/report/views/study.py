"""What `tune` found, and whether it held when measured again."""

from collections.abc import Iterator

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_seconds, format_times
from enclavelab.jobs.fields import as_text
from enclavelab.report import charts
from enclavelab.report.blocks.common import (
    MOST_BARS,
    SEE_WARNINGS,
    interval,
    meanings,
    sentences,
    shown_of,
)
from enclavelab.report.blocks.search import (
    convergence,
    goal_axis,
    goal_column,
    load_curves,
    subject,
)
from enclavelab.report.charts import Axis, Bar
from enclavelab.report.notes import notes
from enclavelab.report.terminal.study import configurations, setup, study_notes, verdict
from enclavelab.report.terminal.text import Paragraph, shell_line
from enclavelab.report.view import Chart, Figure, Note, Notes, Table, View
from enclavelab.results.study import Study

_MOST_TRIALS = 10


def view(study: Study) -> View:
    result, *evidence = verdict(study)
    goal, *search = setup(study)
    curve = grouped(study.load_curve.points if study.load_curve else [], lambda each: each.side)
    sides = {_side(study, side): points for side, points in curve.items()}
    return View(
        "Tuning",
        sentences(
            result.text,
            f"It is insecure: {', '.join(study.insecure)}." if study.insecure else "",
            f"The goal was to {goal.text}.",
            meanings([study.basis], study.settings),
            SEE_WARNINGS if study.findings else "",
        ),
        list(_figures(study)),
        [
            notes("The evidence", evidence),
            *_confirmation(study),
            _configurations(study),
            Notes("To use it", list(_next_steps(study))),
            *convergence("convergence", "Convergence", {"best so far": study}),
            *_weights(study),
            *load_curves("load-curve", "Throughput against latency", study, sides),
            _best_trials(study),
            notes("About the search", [*search, *study_notes(study), *_absent(study)]),
        ],
        subject(study),
    )


def _side(study: Study, side: str) -> str:
    if side == "start":
        return side
    return "tuned" if study.confirmation and study.confirmation.adopted else "rejected winner"


def _figures(study: Study) -> Iterator[Figure]:
    goal = study.objective
    if checked := study.confirmation:
        if checked.verdict != "gain":
            yield Figure("Confirmed gain", "none", study.basis)
        elif gain := checked.gain:
            yield Figure("Confirmed gain", format_times(gain.estimate), study.basis, interval(gain))
        for side, value in ("start", checked.start_value), ("winner", checked.winner_value):
            if value is not None:
                label = f"{_side(study, side).capitalize()}: {goal.metric}"
                yield Figure(label, goal.text(value), study.basis, "median of fresh runs")
    detail = f"{study.strategy}, in {format_seconds(study.seconds)}"
    if failed := study.failures().total():
        detail += f"; {failed:,} failed"
    yield Figure("Trials", f"{len(study.trials):,}", study.basis, detail)


def _confirmation(study: Study) -> Iterator[Chart]:
    if (checked := study.confirmation) is None:
        return
    medians = {"start": checked.start_value, "winner": checked.winner_value}
    axis, size = goal_axis(study.objective, [value or 0 for value in medians.values()])
    bars = []
    for side, value in medians.items():
        runs = [r.value / size for r in checked.runs if r.side == side and r.value is not None]
        if runs and value is not None:
            name, note = _side(study, side), counted(len(runs), "run")
            bars.append(Bar(name, value / size, low=min(runs), high=max(runs), note=note))
    if bars:
        yield Chart(
            "confirmation",
            "The start and the winner, measured again",
            study.basis,
            charts.bars(bars, axis),
            "Medians of fresh runs, taken in turns. Lines go from the lowest run to the highest.",
        )


def _configurations(study: Study) -> Table:
    columns = configurations(study)
    names = [] if study.beyond_limits else study.start
    return Table(
        "configuration",
        "Configuration",
        study.basis,
        ["Parameter", *map(str.capitalize, columns)],
        [[name, *(as_text(values[name]) for values in columns.values())] for name in names],
    )


def _next_steps(study: Study) -> Iterator[Note]:
    if study.files:
        yield Note("The configuration to use is in:", "Files", "\n".join(study.files))
    if study.run_command:
        yield Note("Run the job with it:", "Run it", shell_line(study.run_command))


def _weights(study: Study) -> Iterator[Chart]:
    if not (study.weights and (weights := study.weights.parameters)):
        return
    bars = [
        Bar(each.name, share, method)
        for each in weights[:MOST_BARS]
        for method, share in (("NCA", each.nca), ("forest (cross-check)", each.forest))
    ]
    yield Chart(
        "weights",
        "Which parameters matter",
        study.basis,
        charts.bars(bars, Axis("Share of the weight (%)", format="%")),
        sentences(study.weights.note, shown_of(MOST_BARS, len(weights), "heaviest")),
    )


def _best_trials(study: Study) -> Table:
    scored = [trial for trial in study.trials if trial.score is not None]
    best = sorted(scored, key=lambda trial: -(trial.score or 0))[:_MOST_TRIALS]
    goal = study.objective
    return Table(
        "best-trials",
        "The best trials",
        study.basis,
        ["Trial, from 0", goal_column(goal.metric, goal), *study.start],
        [
            [trial.number, trial.value, *(as_text(trial.config[name]) for name in study.start)]
            for trial in best
        ],
        "As measured during the search, so they include luck.",
    )


def _absent(study: Study) -> Iterator[Paragraph]:
    """Why a chart is missing."""
    if study.weights and not study.weights.parameters:
        yield Paragraph("Weights", study.weights.note)
    if study.load_curve and study.load_curve.skipped:
        yield Paragraph("No curve", study.load_curve.skipped)
    if study.interrupted:
        yield Paragraph("Stopped", "The search was interrupted before its end.", "bold yellow")
