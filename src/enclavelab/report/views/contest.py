"""Search strategies side by side."""

from collections.abc import Iterator, Sequence

from enclavelab.core.units import format_times
from enclavelab.jobs.fields import as_text
from enclavelab.report import charts
from enclavelab.report.blocks.common import interval, meanings, sentences
from enclavelab.report.blocks.paper import paper_blocks
from enclavelab.report.blocks.search import convergence, goal_column, load_curves, subject
from enclavelab.report.charts import Axis, Bar
from enclavelab.report.notes import notes
from enclavelab.report.spreadsheet import Cell
from enclavelab.report.terminal.contest import STARTS, contest_notes, gain_in_brief
from enclavelab.report.view import Block, Chart, Figure, Table, View
from enclavelab.results.contest import Contest, Origin
from enclavelab.results.measurement import Ratio
from enclavelab.results.study import Study


def view(contest: Contest) -> View:
    origins = [origin for origin in STARTS if contest.studies(origin)]
    outcomes = [_outcome(contest, origin) for origin in origins]
    return View(
        "Search strategies compared",
        sentences(*(text for text, _ in outcomes), meanings([contest.basis], contest.settings)),
        [figure for _, figure in outcomes],
        [
            *_gains(contest),
            _searches(contest),
            *(block for origin in origins for block in _from(origin, contest.studies(origin))),
            *paper_blocks(contest.paper),
            notes("Notes", contest_notes(contest)),
        ],
        subject(contest.entrants[0].study),
    )


def _ratio(study: Study) -> Ratio | None:
    return study.confirmation.gain if study.confirmation else None


def _outcome(contest: Contest, origin: Origin) -> tuple[str, Figure]:
    studies, start = contest.studies(origin), STARTS[origin]
    label = f"Best confirmed gain from {start}"
    real = [
        (study.strategy, study.confirmation.gain)
        for study in studies
        if study.confirmation and study.confirmation.verdict == "gain"
    ]
    if not real:
        text = f"From {start}, no strategy confirmed a gain ({contest.basis})."
        return text, Figure(label, "none", contest.basis)
    name, gain = max(real, key=lambda pair: pair[1].estimate if pair[1] else 0)
    value = format_times(gain.estimate) if gain else "better in every run"
    text = (
        f"From {start}, {len(real)} of {len(studies)} strategies confirmed a gain, and {name}'s "
        f"was the largest: {value} ({contest.basis})."
    )
    return text, Figure(
        label, value, contest.basis, ", ".join(filter(None, [name, interval(gain)]))
    )


def _gains(contest: Contest) -> Iterator[Chart]:
    bars = [
        Bar(
            each.study.strategy,
            gain.estimate,
            f"from {STARTS[each.origin]}",
            gain.low,
            gain.high,
            gain_in_brief(each.study),
        )
        for each in contest.entrants
        if (gain := _ratio(each.study))
    ]
    if bars:
        chart = charts.bars(bars, Axis("The winner over its start (times), higher is better"))
        yield Chart(
            "gains",
            "Each strategy's winner, measured again",
            contest.basis,
            charts.marked(chart, "no gain", x=1),
            "Lines are 95% intervals. Strategies whose intervals overlap cannot be ranked.",
        )


def _searches(contest: Contest) -> Table:
    rows: list[list[Cell]] = []
    for each in contest.entrants:
        study, checked = each.study, each.study.confirmation
        values = (checked.start_value, checked.winner_value) if checked else (None, None)
        spent = (len(study.trials), study.seconds)
        rows.append([each.origin, study.strategy, *spent, *values, gain_in_brief(study)])
    goal = contest.entrants[0].study.objective
    sides = (goal_column("Start", goal), goal_column("Winner", goal))
    columns = ["From", "Strategy", "Trials", "Search (s)", *sides, "Confirmed gain (95%)"]
    return Table("searches", "The searches", contest.basis, columns, rows)


def _from(origin: Origin, studies: Sequence[Study]) -> Iterator[Block]:
    first, start = studies[0], f"from {STARTS[origin]}"
    named = {study.strategy: study for study in studies}
    yield from convergence(f"convergence-{origin}", f"Convergence {start}", named)
    curves = {"start": first.curve("start")}
    curves |= {name: study.curve("winner") for name, study in named.items()}
    title = f"Throughput against latency {start}"
    yield from load_curves(f"load-curve-{origin}", title, first, curves)
    weights = [
        Bar(each.name, each.nca, study.strategy)
        for study in studies
        for each in (study.weights.parameters if study.weights else ())
    ]
    if weights:
        chart = charts.bars(weights, Axis("Share of the weight by NCA (%)", format="%"))
        yield Chart(f"weights-{origin}", f"Which parameters matter {start}", first.basis, chart)
    yield Table(
        f"winners-{origin}",
        f"The winners {start}",
        first.basis,
        ["Parameter", "Start", *named],
        [
            [
                name,
                as_text(value),
                *(as_text(s.winner[name]) if s.winner else None for s in studies),
            ]
            for name, value in first.start.items()
        ],
    )
