"""Lines for an 80-column terminal. A user's text is only ever shown, never interpreted."""

import os
import shlex
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from enclavelab.core.text import printable

WIDTH = 80
_ASCII = str.maketrans({"█": "#", "▌": ":", "µ": "u", "…": "~"})


class Paragraph(NamedTuple):
    """Words that a screen and a page share. With no label, it goes on from the one before."""

    label: str
    text: str
    style: str = "bold"


def show(lines: Iterable[Text]) -> None:
    """Print to standard output, in colour if that is a terminal."""
    console = Console(highlight=False, soft_wrap=True)
    with console.capture() as capture:
        for line in lines:
            console.print(line)
    text, encoding = capture.get(), sys.stdout.encoding or "ascii"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII)
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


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


def fit(text: str, width: int, keep_end: bool = False) -> str:
    """Printable, and cut or padded to exactly `width` columns."""
    text = printable(text)
    if cell_len(text) > width:
        text = text[-width:] if keep_end else text[:width]
        while cell_len(text) >= width:
            text = text[1:] if keep_end else text[:-1]
        text = f"…{text}" if keep_end else f"{text}…"
    return text + " " * (width - cell_len(text))


def labelled(label: str, text: str, style: str = "bold", indent: int = 10) -> list[Text]:
    """A paragraph that hangs beside its label."""
    first, *rest = textwrap.wrap(printable(text), WIDTH - indent, break_on_hyphens=False) or [""]
    return [
        Text.assemble((printable(label).ljust(indent), style), first),
        *(Text(" " * indent + line) for line in rest),
    ]


def hanging(paragraphs: Iterable[Paragraph]) -> list[Text]:
    return [line for each in paragraphs for line in labelled(*each)]


def bar(share: float, width: int) -> str:
    whole, half = divmod(round(min(max(share, 0), 1) * width * 2), 2)
    return ("█" * whole + "▌" * half).ljust(width)
