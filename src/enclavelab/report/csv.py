"""A measurement as a table for a spreadsheet: a row for each run."""

import csv
import io
import sys
from pathlib import Path

from enclavelab.core.files import write_text
from enclavelab.measuring.entries import figures
from enclavelab.results import Measurement
from enclavelab.results.measurement import Entry

_FORMULA_STARTS = ("=", "+", "-", "@")
_Row = dict[str, str | float | None]


def write_csv(measurement: Measurement, destination: Path | str) -> None:
    """Write to a file, whole or not at all. The text '-' is standard output."""
    text = csv_text(measurement)
    if destination == "-":
        sys.stdout.write(text)
    else:
        # Without the byte-order mark, Excel reads UTF-8 in the system's code page.
        write_text(destination, text if text.isascii() else f"\ufeff{text}")


def csv_text(measurement: Measurement) -> str:
    """Warm-ups are left out unless they failed. A figure that was not measured is empty."""
    points = dict.fromkeys(name for entry in measurement.results for name in entry.point)
    rows: list[_Row] = []
    for entry in measurement.results:
        shared = _labels(entry) | {f"point.{name}": entry.point.get(name) for name in points}
        rows += [
            {**shared, "order": sample.order, "failure": None, **figures(sample)}
            for sample in entry.samples
        ]
        rows += [{**shared, "order": run.order, "failure": run.cause} for run in entry.failures]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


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


def _cell(value: str | float | None) -> str | float | None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        return value
    value = value.encode(errors="backslashreplace").decode()
    is_formula = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula else value
