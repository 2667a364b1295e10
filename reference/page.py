"""A page of Markdown as GitHub shows it, which keeps count of its entries and their words."""

import re
import textwrap
from collections.abc import Iterable, Sequence

_NOTICE = "<!-- Written by `make reference` from the code. Change the declaration, not this. -->"
_CODE = re.compile(r"(`[^`]+`)")
_FLAG = re.compile(r"(?<![\w'/-])(--[a-z][a-z0-9-]*(?:=\w+)?|-[oD])(?![\w'])")
_SPECIAL = re.compile(r"[\\*<~$]|&(?=\w+;)|\[(?=[^\]]*\]\()|_(?![A-Za-z0-9])")
# Markdown would take a line that starts with one of these for a list, a quotation or a heading.
_BLOCK_START = re.compile(r" (?=(?:[-+*]|#+|\d+[.)])(?: |$)|>)")
_WIDTH = 100


class Page:
    def __init__(self, name: str, title: str, summary: str) -> None:
        self.name, self.title, self.summary = name, title, summary
        self.entries: dict[str, str] = {}
        """The description of each thing that it lists."""
        self._blocks = [_NOTICE, f"# {title}", _wrapped(summary)]

    @property
    def markdown(self) -> str:
        return "\n\n".join(self._blocks) + "\n"

    @property
    def missing(self) -> list[str]:
        return [entry for entry, words in self.entries.items() if not words.strip()]

    def describe(self, entry: str, words: str | None) -> str:
        """Note that the page lists `entry`, and give its words as Markdown."""
        self.entries[entry] = words or ""
        return prose(words or "")

    def heading(self, text: str, level: int = 2) -> None:
        self._blocks.append(f"{'#' * level} {text}")

    def text(self, markdown: str) -> None:
        """An indented paragraph, as a docstring sets off an example, is code."""
        for paragraph in filter(str.strip, markdown.split("\n\n")):
            if paragraph.startswith("    "):
                self.code(textwrap.dedent(paragraph), "text")
            elif paragraph.startswith("- "):
                self.items(paragraph[2:].split("\n- "))
            else:
                self._blocks.append(_wrapped(paragraph))

    def code(self, text: str, language: str) -> None:
        self._blocks.append(f"```{language}\n{text}\n```")

    def items(self, items: Iterable[str]) -> None:
        if lines := [_wrapped(item, "- ", "  ") for item in items]:
            self._blocks.append("\n".join(lines))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A column with nothing in it is left out, and so is a table with no rows."""
        cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
        used = [column for column in range(len(headers)) if any(row[column] for row in cells)]
        if cells:
            lines = [headers, ["---"] * len(headers), *cells]
            self._blocks.append(
                "\n".join(f"| {' | '.join(line[column] for column in used)} |" for line in lines)
            )


def prose(text: str) -> str:
    """Plain text with `code` in it, as Markdown that shows it unchanged. Flags become code."""

    def plain(part: str) -> str:
        return _FLAG.sub(r"`\1`", _SPECIAL.sub(r"\\\g<0>", part))

    def paragraph(part: str) -> str:
        pieces = enumerate(_CODE.split(part))
        return "".join(piece if number % 2 else plain(piece) for number, piece in pieces)

    parts = text.split("\n\n")
    return "\n\n".join(part if part.startswith("    ") else paragraph(part) for part in parts)


def code(*words: object) -> str:
    return ", ".join(f"`{word}`" for word in words)


def link(text: str, target: str) -> str:
    return f"[{text}]({target})"


def anchor(heading: str) -> str:
    """GitHub's for a heading."""
    return "#" + re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def contents(headings: Iterable[str]) -> str:
    return " · ".join(link(heading, anchor(heading)) for heading in headings)


def _wrapped(text: str, first: str = "", rest: str = "") -> str:
    joined = _BLOCK_START.sub("\0", " ".join(text.split()))
    lines = textwrap.wrap(
        joined,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")
