"""The manual's pages, parsed as Markdown."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from support import ROOT

README = ROOT / "README.md"
DOCS = ROOT / "docs"
MANUAL = [README, *sorted(DOCS.glob("*.md"))]
PAGES = [*MANUAL, *sorted(DOCS.glob("reference/*.md"))]


def fences(page: Path) -> list[tuple[str, str]]:
    """The language and the text of each block of code."""
    return [(t.info, t.content) for t in _tokens(page) if t.type in ("fence", "code_block")]


def blocks(page: Path, language: str) -> list[str]:
    return [text for its_language, text in fences(page) if its_language == language]


def links(page: Path) -> list[str]:
    """The targets of its links and images, apart from those on the web."""
    targets = (t.attrs.get("href") or t.attrs.get("src") for t in _inline(page))
    return [target for target in targets if target and "://" not in target]


def code_spans(page: Path) -> list[str]:
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    tokens = _tokens(page)
    titles = (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open")
    texts = ("".join(part.content for part in title.children) for title in titles)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in texts}


def _inline(page: Path) -> Iterator[Token]:
    return (child for token in _tokens(page) for child in token.children or ())


@cache
def _tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text())
