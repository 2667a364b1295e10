"""What changed between two results."""

from collections import Counter
from collections.abc import Iterator, Sequence

from enclavelab import _native
from enclavelab.core.units import counted, format_seconds, format_size, format_times
from enclavelab.report import charts
from enclavelab.report.blocks.common import (
    MOST_BARS,
    bases,
    is_wide,
    scaled,
    sentences,
    shown_of,
)
from enclavelab.report.blocks.entries import SLOWDOWN
from enclavelab.report.charts import Axis, Bar
from enclavelab.report.notes import notes
from enclavelab.report.spreadsheet import Cell
from enclavelab.report.terminal.difference import (
    FIGURES,
    VERDICTS,
    Style,
    pair_notes,
    slowdown_text,
)
from enclavelab.report.terminal.text import Paragraph, shell_line
from enclavelab.report.view import Block, Chart, Figure, Table, View
from enclavelab.results.difference import Change, Difference, Pair, Side

_MOST_PAIRS = 3
_MOST_CHANGES = 10
_UNITS: dict[Style, str] = {format_seconds: "s", format_size: "B"}
_OUTCOMES = {
    "slower": "slower",
    "faster": "faster",
    "same": "about the same",
    "too-close": "too close to call",
}


def view(difference: Difference) -> View:
    pairs = difference.results
    judged = [pair for pair in pairs if pair.verdict]
    detailed = sorted(judged or pairs, key=lambda pair: pair.verdict != "slower")[:_MOST_PAIRS]
    remarks = [*dict.fromkeys(note for pair in pairs for note in pair_notes(pair))]
    remarks += [Paragraph("Unmatched", name, "bold yellow") for name in difference.unmatched]
    if some := shown_of(len(detailed), len(pairs), "pairs"):
        remarks.insert(0, Paragraph("Detail", some))
    commands = (shell_line(side.command) for pair in pairs[:1] for side in _sides(pair).values())
    return View(
        "Comparison",
        _conclusion(judged),
        list(_figures(judged)),
        [
            *_slowdowns(judged),
            *(block for n, pair in enumerate(detailed, 1) for block in _details(n, pair)),
            notes("Findings and warnings", remarks),
        ],
        " against ".join(dict.fromkeys(commands)),
    )


def _sides(pair: Pair) -> dict[str, Side]:
    return {"before": pair.before, "after": pair.after}


def _bases(pairs: Sequence[Pair]) -> str:
    return bases(side.basis for pair in pairs for side in _sides(pair).values())


def _conclusion(judged: Sequence[Pair]) -> str:
    if not judged:
        return "There is no slowdown on both sides to compare, so only the figures are set out."
    if len(judged) > 1:
        counts = Counter(str(pair.verdict) for pair in judged)
        listed = ", ".join(f"{count:,} {_OUTCOMES[name]}" for name, count in counts.most_common())
        return f"Of {counted(len(judged), 'pair')}: {listed} ({_bases(judged)})."
    before, after = map(slowdown_text, _sides(judged[0]).values())
    return f"{VERDICTS[str(judged[0].verdict)]}. Before: {before}. After: {after}."


def _figures(judged: Sequence[Pair]) -> Iterator[Figure]:
    for when, side in _sides(judged[0]).items() if len(judged) == 1 else ():
        if ratio := side.slowdown:
            span = " to ".join(format_times(end) for end in (ratio.low, ratio.high) if end)
            yield Figure(f"Slowdown {when}", format_times(ratio.estimate), side.basis, span)


def _slowdowns(judged: Sequence[Pair]) -> Iterator[Chart]:
    shown = sorted(judged, key=lambda pair: pair.verdict != "slower")[:MOST_BARS]
    bars = [
        Bar(pair.after.name, ratio.estimate, f"{when} ({side.basis})", ratio.low, ratio.high)
        for pair in shown
        for when, side in _sides(pair).items()
        if (ratio := side.slowdown)
    ]
    if bars:
        axis = Axis(SLOWDOWN, log=is_wide(bar.value for bar in bars))
        caption = sentences("Lines are the ranges.", shown_of(len(shown), len(judged), "pairs"))
        yield Chart("slowdown", "Slowdown", _bases(shown), charts.bars(bars, axis), caption)


def _row(change: Change, each: str) -> list[Cell]:
    label, style = FIGURES[change.name]
    before, after = change.before, change.after
    unit, size = scaled(_UNITS.get(style, ""), [before or 0, after or 0])
    values = (None if value is None else value / size for value in (before, after))
    return [
        label.format(each=each) + (f" ({unit})" if unit else ""),
        *(int(n) if n is not None and float(n).is_integer() else n for n in values),
        100 * change.growth / before if before and after is not None else None,
    ]


def _details(number: int, pair: Pair) -> Iterator[Block]:
    name, basis = pair.after.name, _bases([pair])
    each = " per operation" if pair.per_operation else ""
    sides = [f"{when.capitalize()} ({side.basis})" for when, side in _sides(pair).items()]
    settings = [[change.name, change.before, change.after] for change in pair.settings]
    title = f"Settings that changed ({name})"
    yield Table(f"settings-{number}", title, basis, ["Setting", "Before", "After"], settings)
    rows = [_row(change, each) for change in pair.figures if change.name in FIGURES]
    columns = ["Figure", *sides, "Change (%)"]
    yield Table(f"figures-{number}", f"Figures ({name})", basis, columns, rows)
    causes = dict(_native.cause_labels())
    kinds = {"cause": pair.added_cpu_seconds, "syscall": pair.syscalls, "file": pair.files}
    for kind, changes in kinds.items():
        changed = [change for change in changes if change.growth]
        labels = causes if kind == "cause" else {}
        unit, size = scaled("s", (n or 0 for c in changed for n in (c.before, c.after)))
        bars = [
            Bar(labels.get(change.name, change.name), (seconds or 0) / size, side)
            for change in changed[:_MOST_CHANGES]
            for side, seconds in zip(sides, (change.before, change.after), strict=True)
        ]
        if bars:
            yield Chart(
                f"by-{kind}-{number}",
                f"Added CPU time, by {kind} ({name})",
                basis,
                charts.bars(bars, Axis(f"Added CPU time{each} ({unit})")),
                shown_of(_MOST_CHANGES, len(changed), "largest changes"),
            )
