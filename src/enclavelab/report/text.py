"""Text and numbers as people read them. A user's text is only ever shown, never interpreted."""

import os
import re
import shlex
from collections.abc import Sequence

from rich.cells import cell_len

from enclavelab.core.text import printable
from enclavelab.jobs.root import ImageUse
from enclavelab.report.tables import Cell, Table


def shell_line(words: Sequence[str]) -> str:
    """A command to paste into a shell. Words that cannot be shown as they are use $'...'."""

    def quote(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        escaped = (
            char
            if char.isprintable() and char not in "\\'"
            else "".join(f"\\x{byte:02x}" for byte in os.fsencode(char))
            for char in word
        )
        return f"$'{''.join(escaped)}'"

    return " ".join(map(quote, words))


def job_line(command: Sequence[str], image: ImageUse | None) -> str:
    """A job's command, and the image that it ran in."""
    return shell_line(command) + (f" in {printable(image.title)}" if image else "")


def fit(text: str, width: int, keep_end: bool = False) -> str:
    """Printable, and cut or padded to exactly `width` columns."""
    text = printable(text)
    if cell_len(text) > width:
        text = text[-width:] if keep_end else text[:width]
        while cell_len(text) >= width:
            text = text[1:] if keep_end else text[:-1]
        text = f"…{text}" if keep_end else f"{text}…"
    return text + " " * (width - cell_len(text))


def cell_text(cell: Cell) -> str:
    """Whole numbers in full, and others to three digits or more."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int) or abs(cell) >= 100:
        return f"{cell:,.0f}"
    return f"{cell:#.3g}".removesuffix(".") if cell else "0"


def text_columns(table: Table) -> list[tuple[str, bool, list[str]]]:
    """For a page or Markdown: each column's name, whether it holds numbers, and its cells."""
    columns = zip(table.header(), zip(*table.values(), strict=True), strict=True)
    return [
        (name, any(isinstance(cell, int | float) for cell in cells), list(map(cell_text, cells)))
        for name, cells in columns
    ]


def gist(text: str) -> str:
    """Its first sentence, and any other that says where the truth may lie or what to do."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z`'])", text)
    matters = re.compile("[Ee]xpect| may be |not priced|^Raise |^Record ")
    return " ".join([first, *filter(matters.search, rest)])


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
