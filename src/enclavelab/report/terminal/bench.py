"""The suite's results: a table for each workload."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import (
    counted,
    format_count,
    format_seconds,
    format_size,
    format_times,
)
from enclavelab.platforms import Settings
from enclavelab.report.terminal.bench_analysis import analysis_screen
from enclavelab.report.terminal.measurement import median_cell, notes
from enclavelab.report.terminal.text import WIDTH, Paragraph, fit, hanging, labelled
from enclavelab.results import Measurement
from enclavelab.results.measurement import Entry, Skipped

QUICK = "This is the small version: it checks that things run. Do not quote its figures."
_Style = Callable[[float], str]
_COLUMNS: list[tuple[str, str, _Style]] = [
    ("seconds", "time", format_seconds),
    ("throughput", "ops/s", format_count),
    ("counts.epc_evictions", "evictions", format_count),
]
_DETAILS: list[tuple[str, str, _Style]] = [
    ("whole_seconds", "whole run", format_seconds),
    ("startup_seconds", "start-up", format_seconds),
    ("latency.mean", "mean latency", format_seconds),
    ("latency.p99", "p99", format_seconds),
    ("peak_resident_bytes", "peak memory", format_size),
    ("counts.ecalls", "ECALLs", format_count),
    ("counts.ocalls", "OCALLs", format_count),
]
_UNITS: dict[str, _Style] = {
    "seconds": format_seconds,
    "ns": lambda ns: format_seconds(ns / 1e9),
    "bytes": format_size,
}


def bench_screen(measurement: Measurement, details: bool = False) -> list[Text]:
    """With `details`, or for one workload, each row is followed by its other figures."""
    entries = measurement.results
    tables = [(name, list(rows)) for name, rows in groupby(entries, lambda each: each.workload)]
    most = max((len(entry.samples) for entry in entries), default=0)
    runs = f"medians of {most} runs" if most > 1 else "one run"
    lines = [*headline(measurement.settings, len(tables), runs, measurement.quick)]
    for name, rows in tables:
        lines += [Text(), *_table(name or "", rows, details or len(tables) == 1)]
    lines += analysis_screen(measurement, details)
    lines += [Text(), *hanging(startups(entries)), *notes(measurement, swept=True)]
    lines += skipped_lines(measurement.skipped)
    if measurement.resumed:
        text = f"{counted(measurement.resumed, 'run')} came from an interrupted command"
        lines += labelled("Resumed", f"{text}; --fresh starts over")
    if measurement.interrupted:
        lines += labelled("Next", "Give the same command again to go on from here.")
    return lines


def headline(settings: Settings, workloads: int, runs: str, quick: bool) -> Iterator[Text]:
    epc = settings.values["epc_bytes"]
    where = settings.platform + (f", EPC {format_size(epc)}" if epc else "")
    yield Text(fit(f"{counted(workloads, 'workload')}, {where}, {runs}", WIDTH).rstrip(), "bold")
    if quick:
        yield Text(QUICK, "yellow")


def skipped_lines(skipped: Sequence[Skipped]) -> Iterator[Text]:
    yield from hanging(skipped_notes(skipped))


def skipped_notes(skipped: Sequence[Skipped]) -> Iterator[Paragraph]:
    for reason in dict.fromkeys(each.reason for each in skipped):
        names = ", ".join(each.workload for each in skipped if each.reason == reason)
        yield Paragraph("Skipped", f"{names}: {reason}", "bold yellow")


def _table(workload: str, entries: Sequence[Entry], details: bool) -> Iterator[Text]:
    columns = [each for each in _COLUMNS if any(each[0] in entry.summary for entry in entries)]
    rows = [["on", "basis", *(title for _, title, _ in columns), "slowdown"]]
    for entry in entries:
        slowdown = format_times(entry.slowdown.estimate) if entry.slowdown else "-"
        cells = [median_cell(entry, name, style) for name, _, style in columns]
        failed = entry.failures and not entry.samples
        rows.append([entry.on, entry.basis, *cells, "failed" if failed else slowdown])
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    room = max(WIDTH - sum(widths), 0)
    labels = [workload, *(f"  {case_name(entry)}" for entry in entries)]
    for number, (label, row) in enumerate(zip(labels, rows, strict=True)):
        style = "" if number else "bold"
        if number > 1 and label == labels[number - 1]:
            label = ""
        if len(printable(label)) > room:
            yield Text(printable(label), style)
            label = ""
        yield Text(fit(label, room) + "".join(map(str.rjust, row, widths)), style)
        if number and details and (text := _details(entries[number - 1])):
            yield from labelled("", text, indent=6)


def case_name(entry: Entry) -> str:
    form = None if entry.form == "whole" else entry.form
    return " ".join(filter(None, [entry.size, form, *map("=".join, entry.point.items())]))


def _details(entry: Entry) -> str:
    shown = [each for each in _DETAILS if each[0] in entry.summary]
    for name in (name for name in entry.summary if name.startswith("extra.")):
        label = name.removeprefix("extra.")
        stem, _, unit = label.rpartition("_")
        is_unit = stem and unit in _UNITS and not stem.endswith("per")
        shown.append((name, stem, _UNITS[unit]) if is_unit else (name, label, _number))
    return ", ".join(
        f"{label.replace('_', ' ')} {median_cell(entry, name, style)}"
        for name, label, style in shown
    )


def _number(value: float) -> str:
    return format_count(value) if value >= 1000 else f"{value:.4g}"


def startups(entries: Sequence[Entry]) -> Iterator[Paragraph]:
    """Start-up is in no row's time, so it is given for the workload that has nothing else."""
    for entry in entries:
        if entry.workload == "gauge/empty" and "startup_seconds" in entry.summary:
            time = median_cell(entry, "startup_seconds", format_seconds)
            text = f"{time} for an empty program on {entry.on} ({entry.basis}); not in any time"
            yield Paragraph("Start-up", text)
