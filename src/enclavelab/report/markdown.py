"""A table, or a result's summary, in GitHub's Markdown."""

import re
from collections.abc import Iterable

from enclavelab.core.text import printable
from enclavelab.report.cells import cell_text, numeric_columns
from enclavelab.report.view import Note, Notes, Table, View

# What starts markup within a line, or an automatic link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
# What starts a list, or underlines a heading.
_LINE_MARKUP = re.compile(r"^([0-9]*)([-+=]|[.)](?= |$))")


def markdown(table: Table, context: Iterable[str] = ()) -> str:
    """Each line of `context` is a paragraph above it."""
    rules = ("---:" if numeric else "---" for numeric in numeric_columns(table))
    return "\n".join(
        [
            f"## {_escaped(table.title)}\n",
            *map(_paragraph, context),
            _row(map(_escaped, table.columns)),
            _row(rules),
            *(_row(_escaped(cell_text(cell)) for cell in row) for row in table.rows),
            "",
        ]
    )


def summary(view: View) -> str:
    """All but the charts and tables: the conclusion, the headline figures and the notes."""
    parts = [f"# {_escaped(view.title)}\n"]
    parts += map(_paragraph, [*filter(None, view.subject.split("\n")), view.conclusion])
    if rows := [[each.label, each.value, each.detail, each.basis] for each in view.figures]:
        parts.append(
            markdown(Table("", "Figures", "", ["Figure", "Value", "Detail", "Basis"], rows))
        )
    for block in view.blocks:
        if isinstance(block, Notes):
            parts += [f"## {_escaped(block.title)}\n", *map(_note, block.items)]
    return "\n".join(parts)


def _note(note: Note) -> str:
    first = f"{note.label}: {note.text}" if note.label else note.text
    lines = [*first.split("\n"), *(f"Fix: {note.fix}".split("\n") if note.fix else ())]
    code = "".join(f"    {printable(line)}\n" for line in note.code.splitlines())
    return "\n".join([*map(_paragraph, lines), *filter(None, [code])])


def _paragraph(text: str) -> str:
    return _LINE_MARKUP.sub(r"\1\\\2", _escaped(text.strip())) + "\n"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
