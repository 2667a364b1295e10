"""A measurement on one screen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from enclavelab import _native
from enclavelab.core.text import printable
from enclavelab.core.units import (
    format_count,
    format_ratio,
    format_seconds,
    format_size,
    format_times,
)
from enclavelab.platforms import Settings
from enclavelab.report.terminal.text import WIDTH, Paragraph, fit, hanging, shell_line
from enclavelab.results import Measurement
from enclavelab.results.measurement import Entry, Ratio

_LABEL, _COLUMN = 26, 18
_MOST_COLUMNS = (WIDTH - _LABEL) // _COLUMN
_MOST_CAUSES = 3
_MEANINGS = {
    "emulated": "the cost model's prices, charged on this machine; not measured on {}",
    "no-enclave": "a real runtime without an enclave; not measured on {}",
}
FIGURES: list[tuple[str, str, Callable[[float], str]]] = [
    ("throughput", "Operations a second", format_count),
    ("seconds", "Time", format_seconds),
    ("cpu_seconds", "CPU time", format_seconds),
    ("cpu_seconds_per_operation", "  for each operation", format_seconds),
    ("latency.mean", "Latency, mean", format_seconds),
    ("latency.p50", "Latency, p50", format_seconds),
    ("latency.p99", "Latency, p99", format_seconds),
    ("latency.p99.9", "Latency, p99.9", format_seconds),
    ("peak_resident_bytes", "Peak memory", format_size),
    ("startup_seconds", "Start-up (not in Time)", format_seconds),
    ("counts.syscalls", "Syscalls", format_count),
    ("counts.ecalls", "ECALLs", format_count),
    ("counts.ocalls", "OCALLs", format_count),
    ("counts.delegated", "  made by responders", format_count),
    ("counts.fallbacks", "  fell back to an exit", format_count),
    ("counts.epc_faults", "EPC faults", format_count),
    ("counts.epc_evictions", "  evictions", format_count),
    ("counts.epc_load_backs", "  load-backs", format_count),
    ("counts.async_exits", "Asynchronous exits", format_count),
    ("event_latency_seconds.epc_faults", "EPC fault, mean", format_seconds),
    ("event_latency_seconds.epc_evictions", "Eviction, mean", format_seconds),
    ("event_latency_seconds.epc_load_backs", "Load-back, mean", format_seconds),
    ("mpki.llc_misses", "LLC MPKI", format_count),
    ("mpki.dtlb_misses", "dTLB MPKI", format_count),
    ("counters.page_walk_cycles", "Page-walk cycles", format_count),
    ("counters.stall_cycles", "Stall cycles", format_count),
]


def measurement_screen(measurement: Measurement) -> list[Text]:
    entries = measurement.results
    swept = len(entries) > _MOST_COLUMNS or any(entry.point for entry in entries)
    table = _row_each(entries) if swept else _column_each(entries)
    return [*_headline(measurement), Text(), *table, Text(), *notes(measurement, swept)]


def _headline(measurement: Measurement) -> Iterator[Text]:
    yield Text(fit(shell_line(measurement.command), WIDTH).rstrip(), "bold")
    yield Text(fit(conditions(measurement.results), WIDTH).rstrip())


def conditions(entries: Sequence[Entry]) -> str:
    """What they all have in common: 'ice-lake, gramine, exit calls, medians of 5 runs'."""
    applied = [entry.settings for entry in entries if entry.settings]
    # A real runtime runs on this machine, whichever platform the settings name.
    priced = [entry.settings for entry in entries if entry.settings and entry.basis == "emulated"]
    choices = (
        {each.platform for each in priced},
        {each.runtime for each in applied},
        {f"{each.calling} calls" for each in applied},
    )
    parts = [next(iter(values)) for values in choices if len(values) == 1]
    epcs = {each.values["epc_bytes"] if "epc_bytes" in each.overridden else 0 for each in priced}
    if len(epcs) == 1 and (epc := epcs.pop()):
        parts.append(f"EPC {format_size(epc)}")
    fewest, *_, most = sorted([len(entry.samples) for entry in entries] * 2 or [0, 0])
    if most > 1:
        parts.append(f"medians of {most if fewest == most else f'{fewest} to {most}'} runs")
    elif most:
        parts.append("one run")
    return ", ".join(parts)


def _column_each(entries: Sequence[Entry]) -> Iterator[Text]:
    def row(label: str, cells: Sequence[str], style: str = "") -> Text:
        return Text(label.ljust(_LABEL) + "".join(cell.rjust(_COLUMN) for cell in cells), style)

    yield row("Backend", [printable(entry.name) for entry in entries], "bold")
    yield row("Basis", [entry.basis for entry in entries], "italic")
    if any(entry.comparison for entry in entries):
        ratios = [entry.slowdown for entry in entries]
        yield row("Slowdown", [_times(ratio) for ratio in ratios], "bold magenta")
        if any(ratio and ratio.low for ratio in ratios):
            yield row("  95% interval", [_interval(ratio) for ratio in ratios])
    for name, label, style in FIGURES:
        medians = [entry.summary[name].median for entry in entries if name in entry.summary]
        is_detail = label.startswith(" ")
        if any(medians) or (medians and not is_detail):
            yield row(label, [median_cell(entry, name, style) for entry in entries])


def _row_each(entries: Sequence[Entry]) -> Iterator[Text]:
    def has(name: str) -> bool:
        return any(entry.median(name) for entry in entries)

    columns: list[tuple[str, str, Callable[[float], str]]] = [
        ("throughput", "ops/s", format_count)
        if has("throughput")
        else ("seconds", "time", format_seconds),
        ("latency.p99", "p99", format_seconds)
        if has("latency.p99")
        else ("cpu_seconds", "CPU", format_seconds),
        ("counts.epc_faults", "EPC faults", format_count)
        if has("counts.epc_faults")
        else ("counts.ocalls", "OCALLs", format_count),
    ]
    heading = " ".join(dict.fromkeys(["on", *(name for each in entries for name in each.point)]))
    rows = [[heading, "basis", "slowdown", "95% within", *(title for _, title, _ in columns)]]
    for entry in entries:
        slowdown = entry.slowdown
        cells = [median_cell(entry, name, style) for name, _, style in columns]
        name = " ".join([entry.on, *entry.point.values()]) if entry.point else entry.name
        rows.append([name, entry.basis, _times(slowdown), _interval(slowdown), *cells])
    widths = [max(len(row[index]) for row in rows) + 2 for index in range(1, len(rows[0]))]
    room = WIDTH - sum(widths)
    names_fit = all(len(printable(row[0])) <= room for row in rows)
    for number, (name, *cells) in enumerate(rows):
        figures = "".join(map(str.rjust, cells, widths))
        if not names_fit:
            yield Text(printable(name))
        label = fit(name if names_fit else "", max(room, 0))
        yield Text(label + figures, "" if number else "bold")


def basis_meanings(bases: Sequence[str], settings: Settings) -> dict[str, str]:
    """Of each that could be taken for a real enclave."""
    hardware = "SEV" if settings.runtime == "vm" else "SGX"
    return {basis: _MEANINGS[basis].format(hardware) for basis in bases if basis in _MEANINGS}


def basis_notes(bases: Sequence[str], settings: Settings) -> Iterator[Paragraph]:
    for basis, meaning in basis_meanings(bases, settings).items():
        yield Paragraph("Basis", f"{basis}: {meaning}")


def notes(measurement: Measurement, swept: bool) -> Iterator[Text]:
    yield from hanging(run_notes(measurement, swept))


def run_notes(measurement: Measurement, swept: bool) -> Iterator[Paragraph]:
    entries = measurement.results
    yield from basis_notes([entry.basis for entry in entries], measurement.settings)
    for entry in [] if swept else entries:
        if causes := _causes(entry):
            if "peak_responders" in entry.summary and entry.summary["peak_responders"].max:
                causes += ". The rest is polling and waiting for responders"
            yield Paragraph("Added", f"CPU time ({entry.basis}): {causes}")
    if estimated := dict.fromkeys(note for entry in entries for note in entry.estimated):
        yield Paragraph("Estimated", "; ".join(estimated))
    for on, note in dict.fromkeys((entry.on, note) for entry in entries for note in entry.notes):
        yield Paragraph("Note", f"{on}: {note}")
    samples = [sample for entry in entries for sample in entry.samples]
    if samples and not any(sample.counters for sample in samples):
        yield Paragraph("Absent", "hardware counters: this machine gives none")
    yield from _warnings(entries)
    yield from _failures(entries)
    if measurement.interrupted:
        yield Paragraph("Stopped", "by Ctrl-C; the finished runs are kept", "bold yellow")


def _causes(entry: Entry) -> str:
    added = {
        label: entry.summary[name].median
        for cause, label in _native.cause_labels()
        if (name := f"added_cpu_seconds.{cause}") in entry.summary
    }
    largest = sorted(added.items(), key=lambda item: -item[1])[:_MOST_CAUSES]
    return "; ".join(f"{label} {format_seconds(time)}" for label, time in largest if time > 0)


def _warnings(entries: Sequence[Entry]) -> Iterator[Paragraph]:
    """Each kind once, in the words of its first case, so that a sweep stays on one screen."""
    cases = defaultdict(list)
    for entry in entries:
        for finding in entry.findings:
            cases[finding.id, finding.fix or finding.message].append((entry, finding))
    for (entry, finding), *others in cases.values():
        who = entry.name + (f" (and {len(others)} more)" if others else "")
        yield Paragraph("Warning", f"{who}: {finding.message} {finding.fix}", "bold yellow")


def _failures(entries: Sequence[Entry]) -> Iterator[Paragraph]:
    for entry in (entry for entry in entries if entry.failures):
        last, failed = entry.failures[-1], len(entry.failures)
        total = failed + len(entry.samples) + len(entry.warmup)
        text = f"{entry.name}, {failed} of {total} runs: {last.cause}"
        yield Paragraph("Failed", text, "bold red")


def median_cell(entry: Entry, name: str, style: Callable[[float], str]) -> str:
    return style(entry.summary[name].median) if name in entry.summary else "-"


def _times(ratio: Ratio | None) -> str:
    return format_times(ratio.estimate) if ratio else "-"


def _interval(ratio: Ratio | None) -> str:
    if ratio is None or ratio.low is None or ratio.high is None:
        return "-"
    return f"{format_ratio(ratio.low)}-{format_ratio(ratio.high)}"
