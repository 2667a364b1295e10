"""What every block of a view has, and the simplest of them: labelled lines."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

Tone = Literal["", "answer", "good", "faint", "notice", "risk", "warning", "error"]
"""A warning or an error goes with every figure that is exported. A notice or a risk does not."""


class Note(NamedTuple):
    """A labelled line."""

    label: str
    text: str = ""
    tone: Tone = ""
    more: Sequence["Note"] = ()
    """The lines that belong to it."""
    code: Sequence[str] = ()
    """Lines to copy, which are never wrapped: commands, paths or a configuration's keys."""

    @property
    def warns(self) -> bool:
        return any(line.tone in ("warning", "error") for line in (self, *self.more))


@dataclass(frozen=True, kw_only=True)
class Block:
    """One with nothing in it is not shown."""

    basis: str = ""
    """Of a figure, table or chart, if it is not the document's."""
    detail: bool = False
    """A page shows it, and a screen only with --verbose."""
    page_only: bool = False
    """Even a verbose screen leaves it out, since another block or a file says the same."""
    brief: bool = False
    """A page leaves it out, since its figures, charts or fuller tables say the same."""
    heading: Note | str = ""
    """A screen shows this in place of the title and the caption."""
    joined: bool = False
    """On a screen, no blank line comes before it."""


@dataclass(frozen=True)
class Notes(Block):
    title: str
    items: Sequence[Note]
    _: KW_ONLY
    indent: int = 10
    """The room for the labels on a screen."""
    apart: bool = False
    """Each is a paragraph of its own, and a page shows them all."""


def noted(label: str, texts: Iterable[str], tone: Tone = "") -> list[Note]:
    """Each with the label."""
    return [Note(label, text, tone) for text in texts if text]


def listed(label: str, texts: Iterable[str], tone: Tone = "") -> list[Note]:
    """Only the first with the label."""
    return [Note("" if n else label, text, tone) for n, text in enumerate(texts)]


def step(reason: str, *commands: str) -> list[Notes]:
    """What to do next. Its commands start near the margin, so that they take the fewest rows."""
    return [
        Notes("", [Note("Next", reason)]),
        Notes("", [Note("", code=commands)] if commands else [], indent=2, joined=True),
    ]


def warnings(texts: Iterable[str]) -> list[Note]:
    return noted("Warning", texts, "warning")
