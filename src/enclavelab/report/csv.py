"""A measurement or a study as a table for a spreadsheet: a row for each run or trial."""

import sys
from collections.abc import Iterator
from pathlib import Path

from enclavelab.core.files import write_text
from enclavelab.jobs.fields import as_text
from enclavelab.measure.entries import figures
from enclavelab.report.spreadsheet import Cell, for_file, rows_text
from enclavelab.results import Measurement
from enclavelab.results.analysis import Analysis
from enclavelab.results.measurement import Entry
from enclavelab.results.study import Study

_ANALYSIS_COLUMNS = (
    *("table", "case", "on", "basis", "figure", "value", "until_seconds"),
    *("published", "published_basis", "unit", "note"),
)
_Row = dict[str, Cell]


def write_csv(measurement: Measurement | Study, destination: Path | str) -> None:
    """Write to a file, whole or not at all. The text '-' is standard output."""
    _write(csv_text(measurement), destination)


def write_analysis_csv(measurement: Measurement, destination: Path | str) -> None:
    """As `write_csv`, with a row for each figure of the analysis and of a paper."""
    blank: _Row = dict.fromkeys(_ANALYSIS_COLUMNS)
    rows = [blank | row for row in _analysis_rows(measurement)]
    _write(_table(list(blank), rows), destination)


def _write(text: str, destination: Path | str) -> None:
    if destination == "-":
        sys.stdout.write(text)
    else:
        write_text(destination, for_file(text))


def csv_text(measurement: Measurement | Study) -> str:
    """Warm-ups are left out unless they failed. A figure that was not measured is empty."""
    if isinstance(measurement, Study):
        trials = list(_trial_rows(measurement))
        return _table(list(dict.fromkeys(name for row in trials for name in row)), trials)
    points = dict.fromkeys(name for entry in measurement.results for name in entry.point)
    rows: list[_Row] = []
    for entry in measurement.results:
        shared = _labels(entry) | {f"point.{name}": entry.point.get(name) for name in points}
        rows += [
            {**shared, "order": sample.order, "failure": None, **figures(sample)}
            for sample in entry.samples
        ]
        rows += [{**shared, "order": run.order, "failure": run.cause} for run in entry.failures]
    return _table(list(dict.fromkeys(name for row in rows for name in row)), rows)


def _trial_rows(study: Study) -> Iterator[_Row]:
    for trial in study.trials:
        yield {
            "trial": trial.number,
            "on": study.on,
            "basis": study.basis,
            "node": trial.node,
            **{
                f"point.{name}": as_text(value) if isinstance(value, bool) else value
                for name, value in trial.config.items()
            },
            "failure": trial.error.partition("\n")[0] or None,
            "broken_limits": "; ".join(trial.broken_limits) or None,
            **trial.metrics,
        }


def _analysis_rows(measurement: Measurement) -> Iterator[_Row]:
    analysis = measurement.analysis or Analysis()
    row: _Row
    for each in analysis.overheads:
        row = {"table": "overhead", "on": each.on, "basis": each.basis}
        values = {"run_time": each.run_time, **each.counters, "evictions": each.evictions}
        values["eviction_ratio"] = each.eviction_ratio
        values |= {f"run_time.{name}": value for name, value in each.workloads.items()}
        yield from _each(row | {"case": f"{each.contrast}, {each.size}"}, values)
    for fit in analysis.explanations:
        row = {"table": "regression", "on": fit.on, "basis": fit.basis, "note": " ".join(fit.notes)}
        values = {" + ".join(factor.counters): factor.coefficient for factor in fit.factors}
        values |= {"samples": fit.samples, "r_squared": fit.r_squared}
        yield from _each(row | {"case": f"{fit.workload} {fit.form}"}, values)
    for course in analysis.paging:
        row = {"table": "paging", "basis": course.basis, "case": course.name}
        for name, steps in course.pages.items():
            for number, pages in enumerate(steps, 1):
                seconds = course.seconds * number / len(steps)
                yield row | {"figure": name, "value": pages, "until_seconds": seconds}
    for sweep in analysis.crossovers:
        case = " ".join([sweep.workload, sweep.form, *map("=".join, sweep.point.items())])
        row = {"table": "crossover", "on": sweep.on, "basis": sweep.basis, "case": case}
        row["note"] = sweep.note
        yield from _each(row, sweep.tie.model_dump()) if sweep.tie else [row]
    for figure in measurement.paper.figures if measurement.paper else ():
        shared = figure.model_dump(include=set(_ANALYSIS_COLUMNS))
        yield shared | {
            "table": "paper",
            "case": figure.label,
            "figure": figure.id,
            "value": figure.ours,
        }


def _each(row: _Row, values: dict[str, float | None]) -> list[_Row]:
    return [row | {"figure": name, "value": n} for name, n in values.items() if n is not None]


def _table(columns: list[str], rows: list[_Row]) -> str:
    return rows_text([columns, *([row.get(name) for name in columns] for row in rows)])


def _labels(entry: Entry) -> _Row:
    settings = entry.settings
    return {
        "name": entry.name,
        "workload": entry.workload,
        "size": entry.size,
        "form": entry.form,
        "on": entry.on,
        "basis": entry.basis,
        # A real runtime runs on this machine, whichever platform the settings name.
        "platform": settings.platform if settings and entry.basis == "emulated" else None,
        "runtime": settings.runtime if settings else None,
        "calling": settings.calling if settings else None,
        "footprint_asked_bytes": entry.footprint_bytes,
    }
