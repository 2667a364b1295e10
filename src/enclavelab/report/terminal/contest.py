"""Search strategies side by side, as in SGXTuner's Figures 4 to 7 and Table 2."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import format_rate, format_ratio, format_seconds, format_times
from enclavelab.jobs.fields import as_text
from enclavelab.report.terminal.bench_analysis import paper_lines
from enclavelab.report.terminal.measurement import basis_notes
from enclavelab.report.terminal.text import WIDTH, Paragraph, fit, hanging, labelled, shell_line
from enclavelab.results.contest import Contest, Origin
from enclavelab.results.study import Side, Study

STARTS: dict[Origin, str] = {"expert": "the expert's start", "random": "a random start"}
_LABEL = 18
_STAGES = (0.05, 0.1, 0.25, 0.5, 0.75, 1)


def contest_screen(contest: Contest) -> list[Text]:
    first = contest.entrants[0].study
    goal = f"{'Maximize' if first.objective.maximize else 'Minimize'} {first.objective.metric}"
    lines = [
        *labelled("Job", shell_line(first.command)),
        *labelled("Goal", f"{goal} on {first.on}. Every figure of ours is {contest.basis}."),
    ]
    for origin, start in STARTS.items():
        if studies := contest.studies(origin):
            lines += [Text(), Text(f"From {start} ({contest.basis})", "bold underline")]
            for section in (_gains, _convergence, _values, _weights, _curves):
                if rows := list(section(studies)):
                    lines += [*rows, Text()]
            lines.pop()
    lines += [Text(), *paper_lines(contest.paper)]
    return lines + hanging(contest_notes(contest))


def contest_notes(contest: Contest) -> Iterator[Paragraph]:
    first = contest.entrants[0].study
    yield from basis_notes([contest.basis], contest.settings)
    findings = {f.id: f.message for each in contest.entrants for f in each.study.findings}
    for note in [*findings.values(), *first.notes, *contest.notes]:
        yield Paragraph("Note", note)
    yield Paragraph("Trials", f"They are kept in {first.storage}, a study for each search.")
    if contest.interrupted:
        yield Paragraph("Stopped", "Run it again, without --fresh, to resume.", "bold yellow")


def _row(label: str, cells: Sequence[str], style: str = "") -> Text:
    width = min((WIDTH - _LABEL) // max(len(cells), 1), 12)
    shown = (fit(cell, width - 1).rstrip().rjust(width) for cell in cells)
    return Text(fit(label, _LABEL) + "".join(shown), style)


def _gains(studies: Sequence[Study]) -> Iterator[Text]:
    heads = f"{'trials':>7}{'search':>10}{'start':>10}{'winner':>10}"
    yield Text(f"{'Strategy':<9}{heads}  gain, measured again (95%)", "bold")
    for study in studies:
        checked = study.confirmation
        values = (checked.start_value, checked.winner_value) if checked else (None, None)
        cells = "".join(f"{_value(study, value):>10}" for value in values)
        spent = f"{len(study.trials):>7}{format_seconds(study.seconds):>10}"
        yield Text(f"{fit(f' {study.strategy}', 9)}{spent}{cells}  {gain_in_brief(study)}")


def gain_in_brief(study: Study) -> str:
    if (checked := study.confirmation) is None:
        return "interrupted" if study.interrupted else "no trial met the limits"
    gain = checked.gain
    if checked.verdict != "gain":
        return {
            "meets-limits": "none, but it meets the limits",
            "within-noise": "none beyond the noise",
            "worse": "none: the winner is worse",
            "start-is-best": "none: the start is best",
            "breaks-limit": "none: the winner breaks a limit",
            "fails": "none: the winner fails",
        }[checked.verdict]
    if gain is None or gain.low is None or gain.high is None:
        return "better in every run"
    return f"{format_times(gain.estimate)} ({format_ratio(gain.low)}-{format_ratio(gain.high)})"


def _value(study: Study, value: float | None) -> str:
    if value is None:
        return "-"
    return study.objective.text(value).removesuffix(" ops/s")


def _convergence(studies: Sequence[Study]) -> Iterator[Text]:
    if not (longest := max(len(study.convergence) for study in studies)):
        return
    counts = sorted({max(round(stage * longest), 1) for stage in _STAGES})
    yield _row("Best after trials", list(map(str, counts)), "bold")
    for study in studies:
        steps = [study.convergence[:count][-1:] for count in counts]
        cells = [_value(study, step[0].best_value if step else None) for step in steps]
        yield _row(f" {study.strategy}", cells)


def _values(studies: Sequence[Study]) -> Iterator[Text]:
    yield _row("Winners", ["start", *(study.strategy for study in studies)], "bold")
    for name, value in studies[0].start.items():
        winners = [as_text(study.winner[name]) if study.winner else "-" for study in studies]
        yield _row(f" {name}", [as_text(value), *winners])


def _weights(studies: Sequence[Study]) -> Iterator[Text]:
    shares = [
        {each.name: f"{each.nca:.0%}" for each in study.weights.parameters} if study.weights else {}
        for study in studies
    ]
    if not any(shares):
        if notes := [study.weights.note for study in studies if study.weights]:
            yield from labelled("Weights", notes[0])
        return
    yield _row("Weights (NCA)", ["", *(study.strategy for study in studies)], "bold")
    for name in studies[0].start:
        yield _row(f" {name}", ["", *(each.get(name, "-") for each in shares)])


def _curves(studies: Sequence[Study]) -> Iterator[Text]:
    """Each search measured the start beside its winner. The start shown is the first's."""
    if (curve := studies[0].load_curve) is None:
        return
    if curve.skipped:
        yield from labelled("Load", curve.skipped)
        return
    levels = dict.fromkeys(point.level for point in curve.points)
    yield _row(printable(curve.varied).capitalize(), list(map(str, levels)), "bold")
    yield from _curve("start", studies[0], "start")
    for study in studies:
        yield from _curve(study.strategy, study, "winner")


def _curve(label: str, study: Study, side: Side) -> Iterator[Text]:
    points = study.curve(side)
    if not points:
        return
    rates = [format_rate(p.throughput) if p.throughput else "-" for p in points]
    yield _row(f" {label:<7}a second", rates)
    kinds = [kind for point in points for kind in point.latency]
    if kind := "mean" if "mean" in kinds else next(iter(kinds), None):
        times = [format_seconds(p.latency[kind]) if kind in p.latency else "-" for p in points]
        derived = any(point.derived for point in points)
        yield _row(f"{'':<8}{'derived' if derived else kind}", times)
