"""What is shown of one result, apart from how. The screen, the page and every export start here.

All strings are plain text, never markup. Whoever writes them out escapes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from enclavelab.core.units import counted
from enclavelab.report.charts import BarChart, Drawn, LineChart
from enclavelab.report.notes import Note, Notes
from enclavelab.report.tables import Table

BASES = {
    "native": "measured on the machine named, with no protection added",
    "emulated": "a real run that was charged a cost model's delays; not on protected hardware",
    "no-enclave": "measured in a real runtime, with SGX off",
    "hardware": "measured on protected hardware",
    "predicted": "worked out from a native run and a cost model; not on protected hardware",
    "simulated": "from a model of a chip; not measured on any hardware",
}
_MOST_CAVEATS = 3
_MOST_NOTES = 40
Shown = Notes | Table | Drawn


@dataclass(frozen=True)
class Figure:
    """A headline number."""

    label: str
    value: str
    detail: str = ""
    """Shown under the value: its range, say."""
    basis: str = ""


def is_empty(block: Shown) -> bool:
    """A chart is if all that it would draw is zero."""
    if isinstance(block, BarChart):
        return not any(bar.value or bar.low or bar.high for bar in block.items)
    if isinstance(block, LineChart):
        return not any(point.y or point.low or point.high for point in block.items)
    return not (block.rows if isinstance(block, Table) else block.items)


@dataclass(frozen=True)
class Short:
    """What a screen shows without --verbose: the answer and its reason, then what to do next."""

    blocks: Sequence[Shown]
    more: Sequence[str]
    """The chief things that only --verbose shows. With none, it is not mentioned."""
    steps: Sequence[Shown] = ()
    asked_for: Sequence[Shown] = ()
    """Tables that an option asked for. They follow `blocks`, and need not fit on the screen."""
    spaced: bool = True
    """There are blank lines between its blocks."""
    spare_rows: int = 0
    """It still fits if it is so much higher than a screen."""


@dataclass(frozen=True)
class View:
    title: str
    subject: str
    """What was run, and on what."""
    conclusion: str
    figures: Sequence[Figure]
    """A page opens with these four. A screen opens with its first block."""
    blocks: Sequence[Shown]
    headed: bool = False
    """A screen has the subject above that block."""
    verdict: Note | None = None
    """Whether the program will run. It opens a screen, and a page's conclusion."""
    short: Sequence[Short] = ()
    """Ever shorter forms. A screen has the first that fits, or else the last.

    With none, it has the blocks that are not detail.
    """

    def in_full(self, basis: str) -> "View":
        """As a page shows it. Whatever names no basis has this one."""
        blocks = [
            _shortened(each)
            if isinstance(each, Notes)
            else replace(each, basis=each.basis or basis)
            for each in self.blocks
            if not (each.brief or is_empty(each))
        ]
        figures = [replace(each, basis=each.basis or basis) for each in self.figures]
        commands = [f"`{line}`." for line in self.verdict.code] if self.verdict else []
        verdict = ["Verdict:", self.verdict.text, *commands] if self.verdict else []
        conclusion = " ".join([*verdict, self.conclusion]).strip()
        return replace(self, conclusion=conclusion, figures=figures, blocks=blocks, verdict=None)

    def caveats(self) -> list[str]:
        """The warnings that go wherever one of its figures is shown without the rest."""
        notes = (n for block in self.blocks if isinstance(block, Notes) for n in block.items)
        texts = [
            f"{note.label}: {line.text}" if note.more else line.text
            for note in notes
            for line in (note._replace(more=()), *note.more)
            if line.warns
        ]
        if (more := len(texts) - _MOST_CAVEATS) > 0:
            texts[_MOST_CAVEATS:] = [f"The full report has {counted(more, 'more warning')}."]
        return texts


def _shortened(notes: Notes) -> Notes:
    """Of too many, the warnings come first."""
    if notes.apart or (more := len(notes.items) - _MOST_NOTES) <= 0:
        return notes
    kept = sorted(notes.items, key=lambda note: not note.warns)[:_MOST_NOTES]
    last = Note("", f"{more:,} more notes are in the result's JSON.")
    return replace(notes, items=[*kept, last])
