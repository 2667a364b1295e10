"""What changed between two results."""

from collections import Counter
from collections.abc import Iterator, Sequence

from enclavelab.core.units import counted, format_count, format_seconds, format_size, format_times
from enclavelab.platforms import Settings
from enclavelab.platforms.catalog import Technology, technologies
from enclavelab.report.charts import MOST_BARS, Axis, Bar, BarChart, scaled, shown_of
from enclavelab.report.notes import Note, Notes, noted, warnings
from enclavelab.report.tables import Cell, Column, Style, Table, brief_table
from enclavelab.report.text import fit, job_line, sentences
from enclavelab.report.view import Figure, Shown, View
from enclavelab.report.views.bases import against, bases, not_measured
from enclavelab.report.views.enclave_figures import of_an_enclave
from enclavelab.report.views.ratios import SLOWDOWN, ranged, span
from enclavelab.results.difference import Difference, FigureChange, Pair, Side

_MOST_PAIRS, _MOST_CHANGES = 3, 10  # on a page
_MOST_CAUSES, _MOST_FUNCTIONS, _MOST_NAMES, _COMMAND = 8, 5, 3, 70  # on a screen
# A change below this share of the figure, or of the added time, is not worth a line.
_SMALLEST_SHARE = 0.01
_UNITS: dict[Style, str] = {format_seconds: "s", format_size: "B"}
_OUTCOMES = {"same": "about the same", "too-close": "with no clear change"}
_VERDICTS = {
    "slower": "The slowdown grew",
    "faster": "The slowdown shrank",
    "same": "The slowdown is about the same",
    "too-close": "No clear change: a difference of this size could be chance",
}
_NO_FUNCTION = "No function changed by more than sampling and chance explain."
_COSTS_MORE = (
    "The program is slower than before, and protection adds more time to it. The slowdown does not "
    "show that, since it is slower natively too"
)
_SAVING = "A time below zero is a saving: that work costs less there than it does natively."
_ALWAYS = ("seconds", "throughput", "native_cpu_seconds", "cpu_seconds")
_FIGURES: dict[str, tuple[str, Style]] = {
    "seconds": ("Time", format_seconds),
    "throughput": ("Operations a second", format_count),
    "latency.p99": ("Latency, p99", format_seconds),
    "startup_seconds": ("Start-up", format_seconds),
    "peak_mapped_bytes": ("Mapped memory", format_size),
    "total_working_set_bytes": ("Working set", format_size),
    "enclave_bytes": ("Enclave size", format_size),
    "peak_threads": ("Threads", format_count),
    "peak_processes": ("Processes", format_count),
    "native_cpu_seconds": ("Native CPU time{each}", format_seconds),
    "cpu_seconds": ("CPU time{each}", format_seconds),
    "syscalls": ("Syscalls{each}", format_count),
    "raw_syscalls": ("Raw syscalls{each}", format_count),
    "clock_reads": ("Clock reads{each}", format_count),
    "ocalls": ("OCALLs{each}", format_count),
    "epc_faults": ("EPC faults{each}", format_count),
    "halts": ("Halts of a vCPU{each}", format_count),
    "cross_wakes": ("Wake-ups of another{each}", format_count),
    "notifications": ("Notifications{each}", format_count),
}


def view(difference: Difference) -> View:
    settings = difference.settings
    pairs = [_with_meaningful_figures(pair, settings) for pair in difference.results]
    judged = sorted((pair for pair in pairs if pair.verdict), key=lambda p: p.verdict != "slower")
    detailed = (judged or pairs)[:_MOST_PAIRS]
    remarks = noted("Detail", [shown_of(len(detailed), len(pairs), "pairs")])
    remarks += dict.fromkeys(note for pair in pairs for note in _notes(pair))
    commands = (
        job_line(side.command, side.image) for pair in pairs[:1] for side in _sides(pair).values()
    )
    return View(
        "Comparison",
        " against ".join(dict.fromkeys(commands)),
        _conclusion(judged, settings),
        [
            Figure(f"Slowdown {when}", format_times(ratio.estimate), span(ratio), side.basis)
            for when, side in (_sides(judged[0]).items() if len(judged) == 1 else ())
            if (ratio := side.slowdown)
        ],
        [
            *(block for pair in pairs for block in _in_brief(pair, settings)),
            _slowdowns(judged),
            *(block for n, pair in enumerate(detailed, 1) for block in _details(n, pair, settings)),
            Notes("Findings and warnings", remarks, detail=True),
            Notes(
                "", noted("Unmatched", ["; ".join(difference.unmatched)], "warning"), joined=True
            ),
        ],
    )


def _sides(pair: Pair) -> dict[str, Side]:
    return {"before": pair.before, "after": pair.after}


def _technology(side: Side, settings: Settings) -> Technology:
    return technologies().get(side.technology or "", settings.technology)


def _with_meaningful_figures(pair: Pair, settings: Settings) -> Pair:
    if any(_technology(side, settings).has_enclave for side in _sides(pair).values()):
        return pair
    kept = [change for change in pair.figures if not of_an_enclave(change.name)]
    return pair.model_copy(update={"figures": kept})


def _bases(pairs: Sequence[Pair]) -> str:
    return bases(side.basis for pair in pairs for side in _sides(pair).values())


def _slowdown(side: Side, settings: Settings) -> str:
    real, technology = side.basis in ("hardware", "native"), _technology(side, settings)
    basis = side.basis if real else f"{side.basis}, {not_measured(technology)}"
    name = "" if side.basis == "predicted" else f"{side.name}: "
    if not side.slowdown:
        return f"{name}no baseline; {basis}"
    return f"{name}{ranged(side.slowdown)}{against(technology)}, {basis}"


def _verdict(pair: Pair) -> str:
    if pair.costs_more and pair.verdict != "slower":
        return _COSTS_MORE
    return _VERDICTS.get(pair.verdict or "", "")


def _conclusion(judged: Sequence[Pair], settings: Settings) -> str:
    if not judged:
        return "There is no slowdown on both sides to compare, so only the figures are set out."
    if len(judged) > 1:
        counts = Counter(str(pair.verdict) for pair in judged).most_common()
        listed = ", ".join(f"{count:,} {_OUTCOMES.get(name, name)}" for name, count in counts)
        return f"Of {counted(len(judged), 'pair')}: {listed} ({_bases(judged)})."
    before, after = (_slowdown(side, settings) for side in _sides(judged[0]).values())
    return f"{_verdict(judged[0])}. Before: {before}. After: {after}."


def _notes(pair: Pair) -> list[Note]:
    return [
        *noted("New", (f"{each.id}: {each.message}" for each in pair.new_findings), "warning"),
        *noted("Gone", (each.id for each in pair.gone_findings), "good"),
        *noted("Code", [_NO_FUNCTION] if pair.functions == [] else []),
        *warnings(pair.warnings),
    ]


def _costs(pair: Pair, settings: Settings) -> dict[str, list[tuple[str, FigureChange]]]:
    """The added CPU time, split in each way, with a label for each part."""
    used = [_technology(side, settings) for side in (pair.after, pair.before)]
    labels = max(used, key=lambda each: each.has_enclave).cause_labels
    return {
        "cause": [(labels.get(each.name, each.name), each) for each in pair.added_cpu_seconds],
        "function": [
            (each.where, FigureChange(name=each.name, before=each.before, after=each.after))
            for each in pair.functions or ()
        ],
        "syscall": [(each.name, each) for each in pair.syscalls],
        "file": [(each.name, each) for each in pair.files],
    }


def _in_brief(pair: Pair, settings: Settings) -> Iterator[Shown]:
    def row(label: str, change: FigureChange, style: Style = format_seconds) -> list[Cell]:
        growth = "+" * (change.growth > 0) + style(change.growth) if change.growth else "none"
        return [label, style(change.before or 0), style(change.after or 0), growth]

    notes = noted("Verdict", [_verdict(pair)], "answer")
    for when, side in _sides(pair).items():
        command = fit(job_line(side.command, side.image), _COMMAND)
        notes += [Note(when.capitalize(), command), Note("", _slowdown(side, settings))]
    changed = "; ".join(f"{each.name} from {each.before} to {each.after}" for each in pair.settings)
    yield Notes("", notes + noted("Settings", [changed]), brief=True)
    each = " per operation" if pair.per_operation else ""
    rows: list[list[Cell]] = [["Basis", pair.before.basis, pair.after.basis, ""]]
    figures = {change.name: change for change in pair.figures}
    for name, (label, style) in _FIGURES.items():
        change = figures.get(name)
        if change is None or change.before is None or change.after is None:
            continue
        if name in _ALWAYS or abs(change.growth) > _SMALLEST_SHARE * abs(change.before):
            rows.append(row(label.format(each=each), change, style))
    saves = False
    gross = sum(max(cost.before or 0, cost.after or 0, 0) for cost in pair.added_cpu_seconds)
    for kind, costs in _costs(pair, settings).items():
        title, most = f"By {kind}", _MOST_NAMES
        if kind == "cause":
            title, most = f"Added CPU time{each}, by cause", _MOST_CAUSES
        elif kind == "function":
            most = _MOST_FUNCTIONS
        if large := [
            cost for cost in costs[:most] if abs(cost[1].growth) > _SMALLEST_SHARE * gross
        ]:
            rows += [[title], *(row(f"  {label}", change) for label, change in large)]
            saves |= any(min(change.before or 0, change.after or 0) < 0 for _, change in large)
    yield brief_table("", [Column("", role="path"), "before", "after", "change"], rows, flush=True)
    yield Notes("", noted("Note", [_SAVING] * saves) + _notes(pair), brief=True)


def _slowdowns(judged: Sequence[Pair]) -> BarChart:
    shown = judged[:MOST_BARS]
    bars = [
        Bar(pair.after.name, ratio.estimate, f"{when} ({side.basis})", ratio.low, ratio.high)
        for pair in shown
        for when, side in _sides(pair).items()
        if (ratio := side.slowdown)
    ]
    caption = sentences("Lines are the ranges.", shown_of(len(shown), len(judged), "pairs"))
    axis = Axis(SLOWDOWN, log=None)
    return BarChart("slowdown", "Slowdown", bars, axis, caption, basis=_bases(shown))


def _figure(change: FigureChange, each: str) -> list[Cell]:
    label, style = _FIGURES[change.name]
    before, after = change.before, change.after
    unit, size = scaled(_UNITS.get(style, ""), [before or 0, after or 0])
    values = (None if value is None else value / size for value in (before, after))
    return [
        label.format(each=each) + (f" ({unit})" if unit else ""),
        *(int(n) if n is not None and float(n).is_integer() else n for n in values),
        100 * change.growth / before if before and after is not None else None,
    ]


def _details(number: int, pair: Pair, settings: Settings) -> Iterator[Shown]:
    name, basis = pair.after.name, _bases([pair])
    each = " per operation" if pair.per_operation else ""
    sides = [f"{when.capitalize()} ({side.basis})" for when, side in _sides(pair).items()]
    changes = [[change.name, change.before, change.after] for change in pair.settings]
    title, columns = f"Settings that changed ({name})", ["Setting", "Before", "After"]
    yield Table(f"settings-{number}", title, columns, changes, basis=basis, detail=True)
    rows = [_figure(change, each) for change in pair.figures if change.name in _FIGURES]
    columns = ["Figure", *sides, "Change (%)"]
    yield Table(f"figures-{number}", f"Figures ({name})", columns, rows, basis=basis, detail=True)
    for kind, costs in _costs(pair, settings).items():
        changed = [(label, change) for label, change in costs if change.growth]
        yield BarChart(
            f"by-{kind}-{number}",
            f"Added CPU time, by {kind} ({name})",
            [
                Bar(label, seconds or 0, side)
                for label, change in changed[:_MOST_CHANGES]
                for side, seconds in zip(sides, (change.before, change.after), strict=True)
            ],
            Axis(f"Added CPU time{each}", "s"),
            shown_of(_MOST_CHANGES, len(changed), "largest changes"),
            basis=basis,
        )
