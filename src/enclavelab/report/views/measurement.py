"""What `run` or `bench` measured."""

import statistics
from collections.abc import Iterator, Sequence

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_count, format_seconds, format_size, format_times
from enclavelab.measure.entries import figures
from enclavelab.platforms import Settings
from enclavelab.platforms.paging import policy_of, what_if
from enclavelab.report.notes import Note, Notes, listed, noted, step
from enclavelab.report.tables import (
    Cell,
    Column,
    Style,
    Table,
    Worded,
    brief_table,
    detail_columns,
    worded,
)
from enclavelab.report.text import job_line, sentences
from enclavelab.report.view import Figure, Short, Shown, View
from enclavelab.report.views.analysis import analysis_blocks
from enclavelab.report.views.bases import (
    bases,
    basis_notes,
    calling_words,
    meanings,
    platform_heading,
)
from enclavelab.report.views.claims import claim_blocks
from enclavelab.report.views.enclave_figures import of_an_enclave
from enclavelab.report.views.entry_charts import added_cpu, entry_charts, ratio_bases, slowdown
from enclavelab.report.views.findings import SEE_WARNINGS, finding_note
from enclavelab.report.views.ratios import interval, short_span
from enclavelab.results import Measurement
from enclavelab.results.measurement import Entry, Skipped

QUICK = "This is the small version: it checks that things run. Do not quote its figures."
_RESUME = "Give the same command again to go on from here."
_EXPLAIN = "'enclavelab predict', with the same job, shows where the cost is."
# What a screen keeps without --verbose, and the labels of the notes that it leaves out.
_MAIN_FIGURES = ("throughput", "seconds", "cpu_seconds", "latency.p99", "startup_seconds")
_MINOR_NOTES = ("Estimated", "Absent")
_MOST_FIGURES, _MOST_COLUMNS, _MOST_CAUSES = 6, 3, 3
_FIGURES: list[tuple[str, str, Style]] = [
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
    ("counts.halts", "Halts of a vCPU", format_count),
    ("counts.cross_wakes", "Wake-ups of another", format_count),
    ("counts.timers", "Timers", format_count),
    ("counts.notifications", "Notifications", format_count),
    ("counts.ecalls", "ECALLs", format_count),
    ("counts.ocalls", "OCALLs", format_count),
    ("counts.delegated", "  made by responders", format_count),
    ("counts.fallbacks", "  fell back to an exit", format_count),
    ("counts.epc_faults", "EPC faults", format_count),
    ("counts.epc_evictions", "  evictions", format_count),
    ("counts.epc_load_backs", "  load-backs", format_count),
    ("counts.epc_read_aheads", "    of them, read ahead", format_count),
    ("counts.epc_first_uses", "    of them, first uses and tmpfs", format_count),
    ("counts.epc_allocations", "Pages added by EDMM", format_count),
    ("counts.startup_epc_allocations", "Pages added at start-up", format_count),
    ("counts.startup_epc_evictions", "  evictions", format_count),
    ("counts.startup_epc_load_backs", "  load-backs", format_count),
    ("counts.modelled_tlb_flushes", "TLB flushes (modelled)", format_count),
    ("counts.modelled_tlb_misses", "  misses that they add", format_count),
    ("counts.async_exits", "Asynchronous exits", format_count),
    ("event_latency_seconds.epc_faults", "EPC fault, mean", format_seconds),
    ("event_latency_seconds.epc_evictions", "Eviction, mean", format_seconds),
    ("event_latency_seconds.epc_load_backs", "Load-back, mean", format_seconds),
    ("mpki.llc_misses", "LLC MPKI", format_count),
    ("mpki.dtlb_misses", "dTLB MPKI", format_count),
    ("counters.page_walk_cycles", "Page-walk cycles", format_count),
    ("counters.stall_cycles", "Stall cycles", format_count),
]
_STYLES = {name: style for name, _, style in _FIGURES} | {"whole_seconds": format_seconds}
# In a table with a row for each entry, a figure's heading on a page and on a screen.
_COLUMNS = {
    "seconds": Column("Time (s)", "time"),
    "throughput": Column("Operations a second", "ops/s"),
    "latency.p99": Column("p99 (s)", "p99"),
    "cpu_seconds": Column("", "CPU"),
    "counts.epc_faults": Column("EPC faults", "EPC faults"),
    "counts.ocalls": Column("", "OCALLs"),
    "counts.epc_evictions": Column("", "evictions"),
}
# A sweep's screen has the first of each pair if there is such a figure, and otherwise the second.
_SWEEP_PAIRS = (
    ("throughput", "seconds"),
    ("latency.p99", "cpu_seconds"),
    ("counts.epc_faults", "counts.ocalls"),
)
_RECORDED = ("name", "workload", "size", "form", "on", "basis")
_OURS = "our own code, not a published program (for a server, this is the load)"
_SUITE_COLUMNS = ("seconds", "throughput", "counts.epc_evictions")
_DETAILS = {
    "whole_seconds": "whole run",
    "startup_seconds": "start-up",
    "latency.mean": "mean latency",
    "latency.p99": "p99",
    "peak_resident_bytes": "peak memory",
    "counts.ecalls": "ECALLs",
    "counts.ocalls": "OCALLs",
}
_UNITS: dict[str, Style] = {
    "seconds": format_seconds,
    "ns": lambda ns: format_seconds(ns / 1e9),
    "bytes": format_size,
}


def view(measurement: Measurement, details: bool = False) -> View:
    """With `details`, or for one workload, the suite's rows are followed by their other figures."""
    entries, settings = measurement.results, measurement.settings
    workloads = {entry.workload for entry in entries if entry.workload}
    suite = bool(workloads or measurement.skipped or measurement.analysis)
    details |= len(workloads) == 1
    narrow = not suite and len(entries) <= _MOST_COLUMNS and not any(e.point for e in entries)
    subject = [job_line(measurement.command, measurement.image), _conditions(entries)]
    if suite:
        what = min(workloads) if len(workloads) == 1 else counted(len(workloads), "workload")
        subject = [", ".join(filter(None, [what, machine_text(settings), _runs(entries)]))]
    if not any(each.settings.technology.has_enclave for each in entries if each.settings):
        entries = list(map(_without_enclave_figures, entries))
    if measurement.interrupted:
        entries = [entry for entry in entries if entry.samples or entry.failures]
    notes = list(_notes(measurement, narrow, suite))
    quick = Notes("", noted("", [QUICK] * measurement.quick, "warning"), indent=0, joined=True)
    tables = [_row_each(entries, suite, details, narrow), *analysis_blocks(measurement, details)]
    claims = list(claim_blocks(measurement.paper, measurement.claims))
    resume = Notes("", noted("Next", [_RESUME] * (measurement.interrupted and suite)))
    found = [_comparison(group, entries) for group in _by_backend(entries)]
    short: list[Shown] = [
        Notes("", [*listed("Result", found, "answer"), *noted("Setup", subject[-1:])]),
        quick,
        _column_each(entries if narrow else [], _MAIN_FIGURES),
        *tables,
        Notes("", [note for note in notes if note.label not in _MINOR_NOTES]),
        *claims,
    ]
    explain = step(_EXPLAIN) if found and not suite else [resume]
    return View(
        "Benchmark" if suite else "Runs side by side",
        "\n".join(filter(None, subject)),
        _conclusion(measurement),
        list(_figures(entries))[:_MOST_FIGURES],
        [
            quick,
            Notes("", listed("Result", found, "answer"), brief=True),
            *entry_charts(entries, settings),
            _column_each(entries if narrow else []),
            *tables,
            Notes("Warnings and notes", notes),
            *claims,
            resume,
        ],
        headed=True,
        short=[Short(short, ["every figure", "what was estimated"], explain)],
    )


def _without_enclave_figures(entry: Entry) -> Entry:
    kept = {name: each for name, each in entry.summary.items() if not of_an_enclave(name)}
    kept.pop("startup_seconds", None)  # no run boots a guest, and 0 s would say that it is free
    return entry.model_copy(update={"summary": kept})


def machine_text(settings: Settings) -> str:
    epc = settings.values["epc_bytes"]
    return settings.platform + (f", EPC {format_size(epc)}" if epc else "")


def _conditions(entries: Sequence[Entry]) -> str:
    """What they all have in common: 'ice-lake, gramine, exit calls, medians of 5 runs'."""
    applied = [entry.settings for entry in entries if entry.settings]
    # A real runtime runs on this machine, whichever platform the settings name.
    priced = [entry.settings for entry in entries if entry.settings and entry.basis == "emulated"]
    choices = (
        {each.platform for each in priced},
        {each.runtime for each in applied},
        {calling_words(each) for each in applied},
    )
    parts = [next(iter(values)) for values in choices if len(values) == 1]
    epcs = {each.values["epc_bytes"] if "epc_bytes" in each.overridden else 0 for each in priced}
    if len(epcs) == 1 and (epc := epcs.pop()):
        parts.append(f"EPC {format_size(epc)}")
    first, *rest = [*filter(None, [*parts, _runs(entries)])] or [""]
    return platform_heading("", first, "".join(f", {part}" for part in rest))


def _runs(entries: Sequence[Entry]) -> str:
    fewest, *_, most = sorted([len(entry.samples) for entry in entries] * 2 or [0, 0])
    if most > 1:
        return f"medians of {most if fewest == most else f'{fewest} to {most}'} runs"
    return "one run" if most else ""


def _conclusion(measurement: Measurement) -> str:
    entries = measurement.results
    found = [_comparison(group, entries) for group in _by_backend(entries)]
    if not found:
        ran = sum(bool(entry.samples) for entry in entries)
        text = f"{counted(ran, 'case')} ran, with no baseline to give a slowdown."
        found = [text if ran else "No run finished, so there are no figures."]
    failed = sum(len(entry.failures) for entry in entries)
    return sentences(
        *found,
        meanings((entry.basis for entry in entries if entry.samples), measurement.settings),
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
            yield Figure(f"Slowdown on {worst.on}", most, interval(only.slowdown), basis)
            continue
        middle = format_times(statistics.median(map(slowdown, group)))
        yield Figure(f"Median slowdown on {worst.on}", middle, counted(len(group), "case"), basis)
        yield Figure("Lowest", format_times(slowdown(best)), best.name, basis)
        yield Figure("Highest", most, worst.name, basis)
    if len(entries) <= 2:
        rated = all("throughput" in entry.summary for entry in entries)
        wanted = ("throughput" if rated else "seconds", "latency.p99")
        for name, label, style in (each for each in _FIGURES if each[0] in wanted):
            for entry in entries:
                if (value := entry.median(name)) is not None:
                    yield Figure(label, style(value), f"on {entry.on}", entry.basis)


def _median(entry: Entry, name: str) -> Worded | None:
    return worded(entry.median(name), _STYLES[name])


def _times(entry: Entry) -> Worded | None:
    if entry.failures and not entry.samples:
        return Worded(None, "failed")
    return worded(slowdown(entry) if entry.slowdown else None, format_times)


def _column_each(entries: Sequence[Entry], only: Sequence[str] = ()) -> Table:
    cells: dict[str, Sequence[Cell | Worded]] = {
        "Basis": [entry.basis for entry in entries],
        "Slowdown": list(map(_times, entries)),
        "  95% interval": [short_span(entry.slowdown) for entry in entries],
    }
    for name, label, _ in (each for each in _FIGURES if not only or each[0] in only):
        if not label.startswith(" ") or any(entry.median(name) for entry in entries):
            cells[label] = [_median(entry, name) for entry in entries]
    rows = ([label, *row] for label, row in cells.items() if any(row))
    return brief_table("", ["Backend", *(entry.name for entry in entries)], rows, flush=True)


def _row_each(entries: Sequence[Entry], suite: bool, details: bool, detail: bool) -> Table:
    def row(entry: Entry) -> list[Cell | Worded]:
        ratio, point = entry.slowdown, entry.point
        label = " ".join([entry.on, *point.values()]) if point else entry.name
        if suite:
            form = None if entry.form == "whole" else entry.form
            label = " ".join(filter(None, [entry.size, form, *map("=".join, point.items())]))
        return [
            *(entry.workload, Worded(entry.name, label), entry.on if suite else None, entry.basis),
            *([entry.original or entry.program] if programs else []),
            *(len(entry.samples), _times(entry), None if suite else short_span(ratio)),
            *((ratio.low, ratio.high) if ratio else (None, None)),
            *(_median(entry, name) for name in medians),
            _details(entry) if details and suite else "",
        ]

    programs = any(entry.program for entry in entries)
    had = [name for name in _COLUMNS if any(entry.median(name) for entry in entries)]
    shown = _SUITE_COLUMNS if suite else [a if a in had else b for a, b in _SWEEP_PAIRS]
    medians = {
        name: column if name in shown else Column(column.name, column.name, "detail")
        for name, column in _COLUMNS.items()
        if name in shown or (name in had and column.name)
    }
    heading = " ".join(dict.fromkeys(["on", *(name for each in entries for name in each.point)]))
    columns = [Column("", role="group"), Column("Case", "" if suite else heading), Column("", "on")]
    columns += [Column("Basis", "basis"), *detail_columns(*["Program"] * programs, "Runs")]
    columns += [Column("Slowdown (x)", "slowdown"), Column("", "95% within")]
    columns += [*detail_columns("95% from (x)", "95% to (x)"), *medians.values()]
    return Table(
        "results",
        "Every case",
        [*columns, Column("", role="below")],
        list(map(row, entries)),
        "Medians over the runs. Times leave out start-up.",
        flush=not suite,
        basis=bases(entry.basis for entry in entries),
        detail=detail,
    )


def _details(entry: Entry) -> str:
    shown = [(label, _median(entry, name)) for name, label in _DETAILS.items()]
    for name in (name for name in entry.summary if name.startswith("extra.")):
        label = name.removeprefix("extra.")
        stem, _, unit = label.rpartition("_")
        is_unit = stem and unit in _UNITS and not stem.endswith("per")
        median = worded(entry.median(name), _UNITS[unit] if is_unit else _number)
        shown.append(((stem if is_unit else label).replace("_", " "), median))
    return ", ".join(f"{label} {median.text}" for label, median in shown if median)


def _number(value: float) -> str:
    return format_count(value) if value >= 1000 else f"{value:.4g}"


def skipped_notes(skipped: Sequence[Skipped]) -> Iterator[Note]:
    for reason, group in grouped(skipped, lambda each: each.reason).items():
        yield Note("Skipped", f"{', '.join(each.workload for each in group)}: {reason}", "warning")


def _program_notes(entries: Sequence[Entry]) -> Iterator[Note]:
    labelled = (entry for entry in entries if entry.program)
    groups = grouped(labelled, lambda entry: entry.original or "")
    for original, group in sorted(groups.items(), key=lambda pair: not pair[0]):
        names = ", ".join(dict.fromkeys(entry.workload or "" for entry in group))
        yield Note("Original" if original else "Rewrite", f"{names}: {original or _OURS}")


def _notes(measurement: Measurement, narrow: bool, suite: bool) -> Iterator[Note]:
    entries, settings = measurement.results, measurement.settings
    yield from _program_notes(entries)
    for entry in entries:
        # Start-up is in no row's time, so it is given for the workload that has nothing else.
        if entry.workload == "gauge/empty" and (time := _median(entry, "startup_seconds")):
            where = f"on {entry.on} ({entry.basis}); not in any time"
            yield Note("Start-up", f"{time.text} for an empty program {where}")
    if any(entry.workload == "gauge/openssl" and entry.samples for entry in entries):
        yield Note("Unit", "gauge/openssl: an operation is a byte, so its rate is bytes a second")
    emulated = (e.settings for e in entries if e.settings and e.basis == "emulated")
    policies = (policy_of(each) for each in emulated if each.technology.has_epc)
    yield from noted("Warning", what_if(policies), "warning")
    yield from basis_notes((entry.basis for entry in entries), settings)
    for entry in entries if narrow else ():
        added = added_cpu(entry, settings)[:_MOST_CAUSES]
        if causes := "; ".join(f"{label} {format_seconds(seconds)}" for label, seconds in added):
            if "peak_responders" in entry.summary and entry.summary["peak_responders"].max:
                causes += ". The rest is polling and waiting for responders"
            yield Note("Added", f"CPU time ({entry.basis}): {causes}")
    estimated = dict.fromkeys(note for entry in entries for note in entry.estimated)
    yield from noted("Estimated", ["; ".join(estimated)])
    yield from noted("Note", dict.fromkeys(f"{e.on}: {note}" for e in entries for note in e.notes))
    samples = [sample for entry in entries for sample in entry.samples]
    if samples and not any(sample.counters for sample in samples):
        yield Note("Absent", "hardware counters: this machine gives none")
    # Each kind once, in the words of its first case, so that a sweep stays on one screen.
    found = ((finding, entry.name) for entry in entries for finding in entry.findings)
    kinds = grouped(found, lambda each: (each[0].id, each[0].fix or each[0].message))
    for (finding, name), *others in kinds.values():
        yield finding_note(finding, True, f"{name} (and {len(others)} more)" if others else name)
    for entry in (entry for entry in entries if entry.failures):
        failed, cause = len(entry.failures), entry.failures[-1].cause
        total = failed + len(entry.samples) + len(entry.warmup)
        yield Note("Failed", f"{entry.name}, {failed} of {total} runs: {cause}", "error")
    if measurement.interrupted:
        yield Note("Stopped", "by Ctrl-C; the finished runs are kept", "warning")
    yield from skipped_notes(measurement.skipped)
    if measurement.resumed:
        text = f"{counted(measurement.resumed, 'run')} came from an interrupted command"
        yield Note("Resumed", f"{text}; --fresh starts over")


def records(measurement: Measurement) -> Iterator[dict[str, Cell]]:
    """Warm-ups are left out unless they failed. A figure that was not measured is empty."""
    points = dict.fromkeys(name for entry in measurement.results for name in entry.point)
    programs = any(entry.program for entry in measurement.results)
    for entry in measurement.results:
        settings = entry.settings
        shared = {
            **{name: getattr(entry, name) for name in _RECORDED},
            # A real runtime runs on this machine, whichever platform the settings name.
            "platform": settings.platform if settings and entry.basis == "emulated" else None,
            "runtime": settings.runtime if settings else None,
            "calling": settings.calling if settings else None,
            "footprint_asked_bytes": entry.footprint_bytes,
            **({"program": entry.program, "original": entry.original} if programs else {}),
            **{f"point.{name}": entry.point.get(name) for name in points},
        }
        for sample in entry.samples:
            yield {**shared, "order": sample.order, "failure": None, **figures(sample)}
        yield from ({**shared, "order": run.order, "failure": run.cause} for run in entry.failures)
