"""What a report shows of one document, apart from how: a page and every export start here.

All strings are plain text, never markup. Whoever writes them out escapes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from enclavelab.core.units import counted
from enclavelab.report.spreadsheet import Cell

Drawing = alt.Chart | alt.LayerChart
BASES = {
    "native": "measured on the machine named, outside any enclave",
    "emulated": "a real run that was charged a cost model's delays; not measured in an enclave",
    "no-enclave": "measured in a real runtime, with SGX off",
    "hardware": "measured in a real enclave",
    "predicted": "worked out from a native run and a cost model; not measured in an enclave",
    "simulated": "from a model of a chip; not measured on any hardware",
}
_MOST_CAVEATS = 3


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

    def caveats(self) -> list[str]:
        """The warnings that go wherever one of its figures is shown without the rest."""
        notes = (n for block in self.blocks if isinstance(block, Notes) for n in block.items)
        texts = [
            f"{note.label}: {note.text.splitlines()[0]}" if note.fix else note.text
            for note in notes
            if note.warning
        ]
        if (more := len(texts) - _MOST_CAVEATS) > 0:
            texts[_MOST_CAVEATS:] = [f"The full report has {counted(more, 'more warning')}."]
        return texts
