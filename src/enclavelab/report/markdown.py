"""A table in GitHub's Markdown."""

import re
from collections.abc import Iterable

from enclavelab.core.text import printable
from enclavelab.report.cells import cell_text, numeric_columns
from enclavelab.report.view import Table

# What starts markup within a line, or an automatic link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def markdown(table: Table) -> str:
    rules = ("---:" if numeric else "---" for numeric in numeric_columns(table))
    return "\n".join(
        [
            f"## {_escaped(table.title)}\n",
            _escaped(f"Basis: {table.basis}. {table.caption}".strip()) + "\n",
            _row(map(_escaped, table.columns)),
            _row(rules),
            *(_row(_escaped(cell_text(cell)) for cell in row) for row in table.rows),
            "",
        ]
    )


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
