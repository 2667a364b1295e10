"""A table, or a result's summary, in GitHub's Markdown."""

import re
from collections.abc import Iterable

from enclavelab.core.text import printable
from enclavelab.report.notes import Note, Notes
from enclavelab.report.tables import Table
from enclavelab.report.text import text_columns
from enclavelab.report.view import View

# What starts markup within a line, or an automatic link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
# What starts a list, or underlines a heading.
_LINE_MARKUP = re.compile(r"^([0-9]*)([-+=]|[.)](?= |$))")


def markdown(table: Table, context: Iterable[str] = ()) -> str:
    """Each line of `context` is a paragraph above it."""
    names, numeric, cells = zip(*text_columns(table), strict=True)
    rows = [names, *zip(*cells, strict=True)]
    header, *body = (_row(map(_escaped, row)) for row in rows)
    rule = _row("---:" if each else "---" for each in numeric)
    return "\n".join([_heading(table.title), *map(_paragraph, context), header, rule, *body, ""])


def summary(view: View) -> str:
    """All but the charts and tables: the conclusion, the headline figures and the notes."""
    parts = [f"# {_escaped(view.title)}\n"]
    parts += map(_paragraph, [*filter(None, view.subject.split("\n")), view.conclusion])
    if rows := [[each.label, each.value, each.detail, each.basis] for each in view.figures]:
        parts.append(markdown(Table("", "Figures", ["Figure", "Value", "Detail", "Basis"], rows)))
    for block in view.blocks:
        if isinstance(block, Notes):
            parts += [_heading(block.title)] if block.title else []
            parts += map(_note, block.items)
    return "\n".join(parts)


def _heading(title: str) -> str:
    return f"## {_escaped(title)}\n"


def _note(note: Note) -> str:
    text = f"{note.label}: {note.text}" if note.label else note.text
    code = "".join(f"    {printable(line)}\n" for line in note.code)
    parts = [*map(_paragraph, filter(None, text.split("\n"))), code, *map(_note, note.more)]
    return "\n".join(filter(None, parts))


def _paragraph(text: str) -> str:
    return _LINE_MARKUP.sub(r"\1\\\2", _escaped(text.strip())) + "\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
