"""A table's cells as people read them, in a page or in Markdown."""

from dataclasses import replace

from enclavelab.report.spreadsheet import Cell
from enclavelab.report.view import Table


def cell_text(cell: Cell) -> str:
    """Whole numbers in full, and others to three digits or more."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int) or abs(cell) >= 100:
        return f"{cell:,.0f}"
    return f"{cell:#.3g}".removesuffix(".") if cell else "0"


def filled(table: Table) -> Table:
    """Without the columns that have nothing in them."""
    kept = [n for n in range(len(table.columns)) if any(cell_text(row[n]) for row in table.rows)]
    rows = [[row[n] for n in kept] for row in table.rows]
    return replace(table, columns=[table.columns[n] for n in kept], rows=rows)


def numeric_columns(table: Table) -> list[bool]:
    """For each column, whether it holds numbers, and so is set to the right."""
    return [
        any(isinstance(row[index], int | float) for row in table.rows)
        for index in range(len(table.columns))
    ]
