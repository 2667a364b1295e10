"""What changed between two results, on one screen."""

from collections.abc import Callable, Iterator, Mapping

from rich.text import Text

from enclavelab import _native
from enclavelab.core.units import format_count, format_seconds, format_size, format_times
from enclavelab.report.terminal.text import WIDTH, Paragraph, fit, hanging, labelled, shell_line
from enclavelab.results.difference import Change, Difference, Pair, Side

Style = Callable[[float], str]

_COLUMN = 14
_LABEL = WIDTH - 3 * _COLUMN
_MOST_CAUSES, _MOST_NAMES = 8, 3
# A change below this share of the figure, or of the added time, is not worth a line.
_SMALLEST_SHARE = 0.01
VERDICTS = {
    "slower": "The slowdown grew",
    "faster": "The slowdown shrank",
    "same": "The slowdown is about the same",
    "too-close": "Too close to call: the ranges overlap, or there are too few runs for one",
}
_ALWAYS = ("seconds", "throughput", "native_cpu_seconds", "cpu_seconds")
FIGURES: dict[str, tuple[str, Style]] = {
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
}


def difference_screen(difference: Difference) -> list[Text]:
    lines = [line for pair in difference.results for line in (Text(), *_pair(pair))][1:]
    if difference.unmatched:
        lines += labelled("Unmatched", "; ".join(difference.unmatched), "bold yellow")
    return lines


def _pair(pair: Pair) -> Iterator[Text]:
    before, after = pair.before, pair.after
    for label, side in (("Before", before), ("After", after)):
        yield Text.assemble(
            (label.ljust(10), "bold"), fit(shell_line(side.command), WIDTH - 10).rstrip()
        )
        yield from labelled("", slowdown_text(side))
    if pair.verdict:
        yield from labelled("Verdict", VERDICTS[pair.verdict], "bold magenta")
    if pair.settings:
        changed = (f"{each.name} from {each.before} to {each.after}" for each in pair.settings)
        yield from labelled("Settings", "; ".join(changed))
    yield Text()
    yield _row("", "before", "after", "change", "bold")
    yield _row("Basis", before.basis, after.basis, "", "italic")
    each = " per operation" if pair.per_operation else ""
    figures = {change.name: change for change in pair.figures}
    for name, (label, style) in FIGURES.items():
        change = figures.get(name)
        if change is None or change.before is None or change.after is None:
            continue
        if name in _ALWAYS or abs(change.growth) > _SMALLEST_SHARE * abs(change.before):
            yield _change(label.format(each=each), change, style)
    gross = sum(max(cost.before or 0, cost.after or 0, 0) for cost in pair.added_cpu_seconds)
    least, labels = _SMALLEST_SHARE * gross, dict(_native.cause_labels())
    causes = pair.added_cpu_seconds[:_MOST_CAUSES]
    yield from _costs(f"Added CPU time{each}, by cause", causes, least, labels)
    yield from _costs("By syscall", pair.syscalls[:_MOST_NAMES], least, {})
    yield from _costs("By file", pair.files[:_MOST_NAMES], least, {})
    if notes := hanging(pair_notes(pair)):
        yield from (Text(), *notes)


def pair_notes(pair: Pair) -> Iterator[Paragraph]:
    for finding in pair.new_findings:
        yield Paragraph("New", f"{finding.id}: {finding.message}", "bold yellow")
    for finding in pair.gone_findings:
        yield Paragraph("Gone", finding.id, "bold green")
    for warning in pair.warnings:
        yield Paragraph("Warning", warning, "bold yellow")


def slowdown_text(side: Side) -> str:
    basis = side.basis + ("" if side.basis in ("hardware", "native") else ", not measured on SGX")
    name = "" if side.basis == "predicted" else f"{side.name}: "
    ratio = side.slowdown
    if ratio is None:
        return f"{name}no baseline; {basis}"
    if ratio.low is None or ratio.high is None:
        return f"{name}{format_times(ratio.estimate)}, {basis}"
    ends = f"{format_times(ratio.low)} to {format_times(ratio.high)}"
    return f"{name}{format_times(ratio.estimate)} (range {ends}), {basis}"


def _costs(
    title: str, changes: list[Change], least: float, labels: Mapping[str, str]
) -> Iterator[Text]:
    shown = [change for change in changes if abs(change.growth) > least]
    if shown:
        yield Text(title, "bold")
    for change in shown:
        label = fit(labels.get(change.name, change.name), _LABEL - 2, keep_end=not labels)
        yield _change(f"  {label}", change, format_seconds)


def _change(label: str, change: Change, style: Style) -> Text:
    sign = "+" if change.growth > 0 else ""
    growth = sign + style(change.growth) if change.growth else "none"
    return _row(label, style(change.before or 0), style(change.after or 0), growth)


def _row(label: str, before: str, after: str, change: str, style: str = "") -> Text:
    cells = "".join(cell.rjust(_COLUMN) for cell in (before, after, change))
    return Text((fit(label, _LABEL) + cells).rstrip(), style)
