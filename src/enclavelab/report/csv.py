"""Rows as CSV that a spreadsheet opens as it was written, and runs nothing of."""

import csv
import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from enclavelab.core.files import write_text
from enclavelab.report.tables import Cell, Table
from enclavelab.report.views import records_of
from enclavelab.results import Document

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(measurement: Document, destination: Path | str) -> None:
    """Write a row for each run of a measurement, or each trial of a study."""
    write_records(records_of(measurement), destination)


def write_records(
    records: Iterable[Mapping[str, Cell]], destination: Path | str, columns: Sequence[str] = ()
) -> None:
    """Write to a file, whole or not at all. The text '-' is standard output."""
    text = csv_text(records, columns)
    if destination == "-":
        sys.stdout.write(text)
    else:
        write_text(destination, _for_file(text))


def csv_text(records: Iterable[Mapping[str, Cell]], columns: Sequence[str] = ()) -> str:
    """Unless they are given, the columns are every name in any record."""
    rows = list(records)
    names = columns or list(dict.fromkeys(name for row in rows for name in row))
    return _text([names, *([row.get(name) for name in names] for row in rows)])


def table_csv(table: Table) -> str:
    """A file's text. Each row ends with the basis, unless a column gives it already."""
    columns, rows = table.header(), table.values()
    if table.basis and "basis" not in map(str.lower, columns):
        columns, rows = [*columns, "Basis"], [[*row, table.basis] for row in rows]
    return _for_file(_text([columns, *rows]))


def _text(rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _for_file(text: str) -> str:
    """Without the byte-order mark, Excel reads UTF-8 in the system's code page."""
    return text if text.isascii() else f"\ufeff{text}"


def _cell(value: Cell) -> Cell:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        return value
    value = value.encode(errors="backslashreplace").decode()
    is_formula = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula else value
