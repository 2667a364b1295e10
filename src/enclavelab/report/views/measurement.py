"""What `run` or `bench` measured."""

import statistics
from collections.abc import Iterator, Sequence

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_times
from enclavelab.report.blocks.common import SEE_WARNINGS, interval, meanings, sentences
from enclavelab.report.blocks.entries import (
    causes,
    counters,
    entry_table,
    latencies,
    ratio_bases,
    slowdown,
    slowdowns,
    speeds,
)
from enclavelab.report.blocks.paper import paper_blocks
from enclavelab.report.blocks.suite import analysis_blocks
from enclavelab.report.blocks.sweeps import cliff, sweeps
from enclavelab.report.notes import notes
from enclavelab.report.terminal.bench import QUICK, skipped_notes, startups
from enclavelab.report.terminal.measurement import FIGURES, conditions, run_notes
from enclavelab.report.terminal.text import Paragraph, shell_line
from enclavelab.report.view import Figure, View
from enclavelab.results import Measurement
from enclavelab.results.measurement import Entry

_MOST_FIGURES = 6


def view(measurement: Measurement) -> View:
    entries = measurement.results
    workloads = {entry.workload for entry in entries if entry.workload}
    one_job = len({(entry.workload, entry.size) for entry in entries}) == 1
    subject = shell_line(measurement.command)
    if workloads:
        subject = min(workloads) if len(workloads) == 1 else counted(len(workloads), "workload")
    swept = list(sweeps(entries))
    remarks = [
        *([Paragraph("Quick", QUICK, "bold yellow")] if measurement.quick else ()),
        *run_notes(measurement, swept=True),
        *startups(entries),
        *skipped_notes(measurement.skipped),
    ]
    return View(
        "Benchmark" if workloads else "Runs side by side",
        _conclusion(measurement),
        list(_figures(entries))[:_MOST_FIGURES],
        [
            *slowdowns(entries),
            *cliff(entries),
            *swept,
            *(speeds(entries) if one_job and not swept else ()),
            *latencies(entries),
            *causes(entries),
            *counters(entries),
            *analysis_blocks(measurement.analysis),
            *paper_blocks(measurement.paper),
            entry_table(entries),
            notes("Warnings and notes", remarks),
        ],
        "\n".join(filter(None, [subject, conditions(entries)])),
    )


def _conclusion(measurement: Measurement) -> str:
    entries = measurement.results
    found = [_comparison(group, entries) for group in _by_backend(entries)]
    if not found:
        ran = sum(bool(entry.samples) for entry in entries)
        text = f"{counted(ran, 'case')} ran, with no baseline to give a slowdown."
        found = [text if ran else "No run finished, so there are no figures."]
    failed = sum(len(entry.failures) for entry in entries)
    bases = [entry.basis for entry in entries if entry.samples]
    return sentences(
        *found,
        meanings(bases, measurement.settings),
        f"{counted(failed, 'run')} failed." if failed else "",
        "It was stopped before the end." if measurement.interrupted else "",
        SEE_WARNINGS if any(entry.findings for entry in entries) else "",
        QUICK if measurement.quick else "",
    )


def _by_backend(entries: Sequence[Entry]) -> list[list[Entry]]:
    """The entries that have a slowdown, from the lowest to the highest."""
    groups = grouped((each for each in entries if each.comparison), lambda e: (e.on, e.basis))
    return [sorted(group, key=slowdown) for group in groups.values()]


def _comparison(group: Sequence[Entry], entries: Sequence[Entry]) -> str:
    best, worst = group[0], group[-1]
    least, most = format_times(slowdown(best)), format_times(slowdown(worst))
    if len(group) == 1 and (only := worst.comparison):
        facts = "; ".join(filter(None, [ratio_bases(group, entries), interval(only.slowdown)]))
        what = "throughput" if only.metric == "throughput" else "run time"
        return f"The slowdown of {worst.name} against {only.against} is {most} in {what} ({facts})."
    return (
        f"On {worst.on}, the slowdown over {counted(len(group), 'case')} goes from {least} to "
        f"{most} ({ratio_bases(group, entries)}). The slowest is {worst.name}."
    )


def _figures(entries: Sequence[Entry]) -> Iterator[Figure]:
    groups = _by_backend(entries)
    for group in groups:
        best, worst, basis = group[0], group[-1], ratio_bases(group, entries)
        most = format_times(slowdown(worst))
        if len(group) == 1 and (only := worst.comparison):
            yield Figure(f"Slowdown on {worst.on}", most, basis, interval(only.slowdown))
            continue
        middle = format_times(statistics.median(map(slowdown, group)))
        yield Figure(f"Median slowdown on {worst.on}", middle, basis, counted(len(group), "case"))
        yield Figure("Lowest", format_times(slowdown(best)), basis, best.name)
        yield Figure("Highest", most, basis, worst.name)
    if len(entries) <= 2:
        rated = all("throughput" in entry.summary for entry in entries)
        wanted = ("throughput" if rated else "seconds", "latency.p99")
        for name, label, style in (each for each in FIGURES if each[0] in wanted):
            for entry in entries:
                if (value := entry.median(name)) is not None:
                    yield Figure(label, style(value), entry.basis, f"on {entry.on}")
