"""Search strategies side by side, as in SGXTuner's Figures 4 to 7 and Table 2."""

from collections.abc import Iterator, Sequence

from enclavelab.core.units import format_rate, format_seconds, format_times
from enclavelab.jobs.fields import as_text
from enclavelab.report.charts import Axis, Bar, BarChart
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import (
    Cell,
    Column,
    Table,
    Worded,
    brief_table,
    detail_columns,
    worded,
)
from enclavelab.report.text import sentences
from enclavelab.report.view import Figure, Shown, View
from enclavelab.report.views.bases import basis_notes, meanings
from enclavelab.report.views.claims import claim_blocks, tally
from enclavelab.report.views.optima import optima_blocks, percent
from enclavelab.report.views.paper import paper_blocks
from enclavelab.report.views.ratios import interval, short_span
from enclavelab.report.views.study import convergence, goal_column, load_curves, subject
from enclavelab.results.contest import Contest, Origin
from enclavelab.results.study import CurvePoint, Study

_STARTS: dict[Origin, str] = {"expert": "the expert's start", "random": "a random start"}
_STAGES = (0.05, 0.1, 0.25, 0.5, 0.75, 1)
_NO_GAIN = {
    "meets-limits": "none, but it meets the limits",
    "within-noise": "none beyond the noise",
    "worse": "none: the winner is worse",
    "start-is-best": "none: the start is best",
    "breaks-limit": "none: the winner breaks a limit",
    "fails": "none: the winner fails",
}


def view(contest: Contest) -> View:
    if not contest.entrants:
        return _replayed(contest)
    first = contest.entrants[0].study
    origins = [origin for origin in _STARTS if contest.studies(origin)]
    outcomes, figures = zip(*(_outcome(contest, origin) for origin in origins), strict=True)
    goal = f"{'Maximize' if first.objective.maximize else 'Minimize'} {first.objective.metric}"
    goal += f" on {first.on}. Every figure of ours is {contest.basis}."
    findings = {f.id: f.message for each in contest.entrants for f in each.study.findings}
    notes = basis_notes([contest.basis], contest.settings)
    notes += noted("Note", [*findings.values(), *first.notes, *contest.notes])
    notes.append(Note("Trials", f"They are kept in {first.storage}, a study for each search."))
    stopped = "Run it again, without --fresh, to resume." * contest.interrupted
    columns = [*detail_columns("From"), *_columns(first)]
    rows = [[each.origin, *_search(each.study)] for each in contest.entrants]
    return View(
        "Search strategies compared",
        subject(first),
        sentences(*outcomes, meanings([contest.basis], contest.settings)),
        figures,
        [
            Notes("", [Note("Result", sentences(*outcomes), "answer")], brief=True),
            Notes("", [Note("Goal", goal)], joined=True),
            _gains(contest),
            Table("searches", "The searches", columns, rows, detail=True),
            *(block for origin in origins for block in _from(origin, contest.studies(origin))),
            *optima_blocks(contest.programs),
            *paper_blocks(contest.paper),
            Notes("Notes", notes, joined=True),
            *claim_blocks(contest.paper, contest.claims),
            Notes("", noted("Stopped", [stopped], "warning")),
        ],
        headed=True,
    )


def _replayed(contest: Contest) -> View:
    gains = {
        each.program: percent(max(search.gain for search in each.searches))
        for each in contest.programs
    }
    listed = ", ".join(f"{program} {gain}" for program, gain in gains.items())
    answer = f"The best gains over the paper's expert: {listed} ({contest.basis})."
    notes = [Note("Paper", f"{contest.paper.source}. On {contest.paper.machine}.")]
    notes += [*basis_notes([contest.basis], contest.settings), *noted("Note", contest.notes)]
    meaning = meanings([contest.basis], contest.settings)
    return View(
        "SGXTuner's experiment",
        ", ".join(gains),
        sentences(answer, f"Its claims: {tally(contest.claims)}.", meaning),
        [Figure(f"{program}, over the expert", gain) for program, gain in gains.items()],
        [
            Notes("", [Note("Gains", answer, "answer")], brief=True),
            *optima_blocks(contest.programs),
            Notes("Notes", notes),
            *claim_blocks(contest.paper, contest.claims),
        ],
        headed=True,
    )


def _outcome(contest: Contest, origin: Origin) -> tuple[str, Figure]:
    studies, start = contest.studies(origin), _STARTS[origin]
    label = f"Best confirmed gain from {start}"
    real = [
        (study.strategy, study.confirmation.gain)
        for study in studies
        if study.confirmation and study.confirmation.verdict == "gain"
    ]
    if not real:
        text = f"From {start}, no strategy confirmed a gain ({contest.basis})."
        return text, Figure(label, "none")
    name, gain = max(real, key=lambda pair: pair[1].estimate if pair[1] else 0)
    value = format_times(gain.estimate) if gain else "better in every run"
    text = (
        f"From {start}, {len(real)} of {len(studies)} strategies confirmed a gain, and {name}'s "
        f"was the largest: {value} ({contest.basis})."
    )
    return text, Figure(label, value, ", ".join(filter(None, [name, interval(gain)])))


def _gain_in_brief(study: Study) -> str:
    if (checked := study.confirmation) is None:
        return "interrupted" if study.interrupted else "no trial met the limits"
    if checked.verdict != "gain":
        return _NO_GAIN[checked.verdict]
    if checked.gain and (ends := short_span(checked.gain)):
        return f"{format_times(checked.gain.estimate)} ({ends})"
    return "better in every run"


def _gains(contest: Contest) -> BarChart:
    bars = []
    for each in contest.entrants:
        study, start = each.study, f"from {_STARTS[each.origin]}"
        if study.confirmation and (gain := study.confirmation.gain):
            note = _gain_in_brief(study)
            bars.append(Bar(study.strategy, gain.estimate, start, gain.low, gain.high, note))
    axis = Axis("The winner over its start (times), higher is better", mark=("no gain", 1))
    caption = "Lines are 95% intervals. Strategies whose intervals overlap cannot be ranked."
    return BarChart("gains", "Each strategy's winner, measured again", bars, axis, caption)


def _value(study: Study, value: float | None) -> Worded | None:
    return worded(value, lambda number: study.objective.text(number).removesuffix(" ops/s"))


def _columns(study: Study) -> list[Column | str]:
    return [
        *("Strategy", Column("Trials", "trials"), Column("Search (s)", "search")),
        *(Column(goal_column(side, study.objective), side.lower()) for side in ("Start", "Winner")),
        Column("Confirmed gain (95%)", "gain, measured again (95%)", "words"),
    ]


def _search(study: Study) -> list[Cell | Worded]:
    checked = study.confirmation
    values = (checked.start_value, checked.winner_value) if checked else (None, None)
    spent = len(study.trials), worded(study.seconds, format_seconds)
    return [study.strategy, *spent, *(_value(study, n) for n in values), _gain_in_brief(study)]


def _from(origin: Origin, studies: Sequence[Study]) -> Iterator[Shown]:
    first, start = studies[0], f"from {_STARTS[origin]}"
    named = {study.strategy: study for study in studies}
    heading = f"From {_STARTS[origin]} ({first.basis})"
    yield brief_table(heading, _columns(first), map(_search, studies))
    yield convergence(f"convergence-{origin}", f"Convergence {start}", named)
    longest = max(len(study.convergence) for study in studies)
    counts = sorted({max(round(stage * longest), 1) for stage in _STAGES})
    rows: list[list[Cell | Worded]] = []
    for study in studies if longest else ():
        steps = (study.convergence[:count][-1:] for count in counts)
        rows.append(
            [study.strategy, *(_value(study, s[0].best_value) if s else None for s in steps)]
        )
    yield brief_table("", ["Best after trials", *map(str, counts)], rows)
    rows = [
        [name, as_text(value), *(as_text(s.winner[name]) if s.winner else None for s in studies)]
        for name, value in first.start.items()
    ]
    columns = Column("Parameter", "Winners"), Column("Start", "start")
    yield Table(f"winners-{origin}", f"The winners {start}", [*columns, *named], rows)

    weighed = [(study.strategy, study.weights) for study in studies if study.weights]
    bars = [Bar(w.name, w.nca, name) for name, weights in weighed for w in weights.parameters]
    axis = Axis("Share of the weight by NCA (%)", format="%")
    yield BarChart(f"weights-{origin}", f"Which parameters matter {start}", bars, axis)
    if shares := {(bar.label, bar.series): f"{bar.value:.0%}" for bar in bars}:
        rows = [[name, *(shares.get((name, each), "-") for each in named)] for name in first.start]
        yield brief_table("", ["Weights (NCA)", *named], rows)
    elif weighed:
        yield Notes("", [Note("Weights", weighed[0][1].note)])

    # Each search measured the start beside its winner. The start shown is the first's.
    curves = {"start": first.curve("start")} | {
        n: each.curve("winner") for n, each in named.items()
    }
    yield load_curves(f"load-curve-{origin}", f"Throughput against latency {start}", first, curves)
    if curve := first.load_curve:
        yield Notes("", noted("Load", [curve.skipped]))
        levels = list(dict.fromkeys(point.level for point in curve.points))
        rows = [row for name in curves for row in _curve_rows(name, curves[name], levels) if levels]
        yield brief_table("", [curve.varied.capitalize(), *map(str, levels)], rows)


def _curve_rows(
    name: str, points: Sequence[CurvePoint], levels: Sequence[float]
) -> Iterator[list[Cell | Worded]]:
    rates = {point.level: worded(point.throughput or None, format_rate) for point in points}
    if points:
        yield [f"{name:<7}a second", *map(rates.get, levels)]
    kinds = [kind for point in points for kind in point.latency]
    if kind := "mean" if "mean" in kinds else next(iter(kinds), None):
        times = {point.level: worded(point.latency.get(kind), format_seconds) for point in points}
        derived = any(point.derived for point in points)
        yield [f"{'':<7}{'derived' if derived else kind}", *map(times.get, levels)]
