"""A view's tables. One table can serve a screen, a page and a spreadsheet."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from enclavelab.report.notes import Block, Note

Cell = str | int | float | None
Style = Callable[[float], str]


class Worded(NamedTuple):
    """A cell that a page and a spreadsheet take as a number, and a screen in words."""

    value: Cell
    text: str


def worded(value: float | None, style: Style, scale: float = 1) -> Worded | None:
    return None if value is None else Worded(value * scale, style(value))


@dataclass(frozen=True)
class Column:
    name: str
    """With its unit. A column with no name is only for the screen."""
    short: str = ""
    """Its heading on a screen."""
    role: Literal["", "detail", "page", "words", "path", "count", "bar", "group", "below"] = ""
    """On a screen, a `detail` is left out, `words` are set left, and a long `path` keeps its end.
    A `bar` is a share. A new `group` repeats the headings. Text `below` goes under its row.
    The first column is set left, unless it is a `count`. One for the `page` is left out of even
    a verbose screen."""


def detail_columns(*names: str) -> list[Column]:
    return [Column(name, name, "detail") for name in names]


@dataclass(frozen=True)
class Table(Block):
    name: str
    """Names the exported file, so it holds none of a user's text."""
    title: str
    columns: Sequence[Column | str]
    rows: Sequence[Sequence[Cell | Worded]]
    """Numbers are raw. In a brief table, a row of one cell is a subheading."""
    caption: str = ""
    flush: bool = False
    """A screen does not indent its rows."""

    def described(self) -> list[Column]:
        return [Column(each, each) if isinstance(each, str) else each for each in self.columns]

    def header(self) -> list[str]:
        return [column.name for column in self.described() if column.name]

    def values(self) -> list[list[Cell]]:
        """The rows that go under `header`."""
        named = [n for n, column in enumerate(self.described()) if column.name]
        picked = ([row[n] for n in named] for row in self.rows)
        return [[c.value if isinstance(c, Worded) else c for c in row] for row in picked]


def brief_table(
    heading: Note | str,
    columns: Sequence[Column | str],
    rows: Iterable[Sequence[Cell | Worded]],
    *,
    joined: bool = False,
    flush: bool = False,
) -> Table:
    """For a screen, what a page has as a chart or as a fuller table."""
    return Table(
        "", "", columns, list(rows), brief=True, heading=heading, joined=joined, flush=flush
    )
