"""What a report shows of one document, apart from how: a page and every export start here.

All strings are plain text, never markup. Whoever writes them out escapes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from enclavelab.report.spreadsheet import Cell

Drawing = alt.Chart | alt.LayerChart


@dataclass(frozen=True)
class Figure:
    """A headline number."""

    label: str
    value: str
    basis: str
    detail: str = ""
    """Shown under the value: its range, say."""


@dataclass(frozen=True)
class Chart:
    name: str
    """Names the exported file, so it holds none of a user's text."""
    title: str
    basis: str
    chart: Drawing
    """With its data inline and no width: it takes that of the page."""
    caption: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    """Names the exported file, so it holds none of a user's text."""
    title: str
    basis: str
    columns: Sequence[str]
    """With their units."""
    rows: Sequence[Sequence[Cell]]
    """Numbers are raw: a page rounds them, and CSV does not."""
    caption: str = ""


@dataclass(frozen=True)
class Note:
    text: str
    label: str = ""
    code: str = ""
    """Shown as typed, in a fixed-width font: a command, or lines of a manifest."""
    warning: bool = False
    fix: str = ""


@dataclass(frozen=True)
class Notes:
    title: str
    items: Sequence[Note]


Block = Chart | Table | Notes


@dataclass(frozen=True)
class View:
    title: str
    conclusion: str
    figures: Sequence[Figure]
    blocks: Sequence[Block]
    """A table with no rows and notes with no items are not shown."""
    subject: str = ""
    """What was run, and on what: a line under the title."""
