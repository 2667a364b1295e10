"""Rows as CSV that a spreadsheet opens as it was written, and runs nothing of."""

import csv
import io
from collections.abc import Iterable, Sequence

Cell = str | int | float | None
_FORMULA_STARTS = ("=", "+", "-", "@")


def table_csv(columns: Sequence[str], rows: Iterable[Sequence[Cell]], basis: str) -> str:
    """A file's text. Each row ends with the basis, unless a column gives it already."""
    if basis and "basis" not in map(str.lower, columns):
        columns, rows = [*columns, "Basis"], ([*row, basis] for row in rows)
    return for_file(rows_text([columns, *rows]))


def rows_text(rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def for_file(text: str) -> str:
    """Without the byte-order mark, Excel reads UTF-8 in the system's code page."""
    return text if text.isascii() else f"\ufeff{text}"


def _cell(value: Cell) -> Cell:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        return value
    value = value.encode(errors="backslashreplace").decode()
    is_formula = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula else value
