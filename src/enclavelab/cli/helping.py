"""The text of `--help`. It is made without Typer, whose import would take most of the time."""

import os
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from inspect import getdoc

import enclavelab
from enclavelab.cli.declaring import Command, Declared, all_commands, parameters, place_of
from enclavelab.core.grouping import grouped

HELP_FLAGS = ("-h", "--help")
FIRST_OPTIONS = {
    "--version": "Show the version.",
    "--install-completion": "Make the Tab key complete commands in your shell.",
    "--show-completion": "Print the script that does so.",
}
"""Those that come before any command."""
_START = (
    "Start with 'enclavelab check -- YOUR_PROGRAM [ARG...]'. It needs no special hardware. "
    "'enclavelab COMMAND --help' lists a command's options."
)
_NARROWEST, _USUAL, _WIDEST = 50, 80, 100
_LONGEST_TERM = 24


def overview() -> str:
    """Every command, under the question that it answers."""
    commands = all_commands()
    lines = ["Usage: enclavelab COMMAND [OPTIONS]", "", *_wrapped(enclavelab.__doc__ or "")]
    column = max(map(len, commands))
    for question, group in by_question(commands.values()).items():
        lines += ["", question, *_rows({each.__name__: summary(each) for each in group}, column)]
    return "\n".join([*lines, "", "Options", *_rows(FIRST_OPTIONS), "", *_wrapped(_START)])


def command_help(command: Command) -> str:
    lines = [f"Usage: {usage(command)}"]
    for paragraph in (getdoc(command) or "").split("\n\n"):
        lines += ["", *_wrapped(paragraph)]
    groups = by_heading(command)
    column = _column(each.term for group in groups.values() for each in group)
    for heading, group in groups.items():
        lines += ["", heading, *_rows({each.term: each.meaning for each in group}, column)]
    return "\n".join(lines)


def summary(command: Command) -> str:
    return (getdoc(command) or "").partition("\n")[0]


def usage(command: Command) -> str:
    declared = parameters(command).values()
    needed = [each.term for each in declared if each.flags and each.default is ...]
    arguments = [each.term for each in declared if not each.flags]
    shortest = (term.rpartition(", ")[2] for term in needed)
    return " ".join(["enclavelab", command.__name__, *shortest, "[OPTIONS]", *arguments])


def by_question(commands: Iterable[Command]) -> dict[str, list[Command]]:
    ordered = sorted(commands, key=place_of)
    return dict(grouped(ordered, lambda command: place_of(command).question))


def by_heading(command: Command) -> dict[str, list[Declared]]:
    """Its arguments, then its own options, then the groups that it shares with other commands."""
    shown = [each for each in parameters(command).values() if not each.more.get("hidden")]
    shown.sort(key=lambda each: (bool(each.flags), bool(each.heading)))
    return dict(
        grouped(shown, lambda each: each.heading or "Options" if each.flags else "Arguments")
    )


def _rows(rows: dict[str, str], column: int | None = None) -> Iterator[str]:
    """A term that is too long for its column has a line of its own."""
    indent = " " * ((column or _column(rows)) + 4)
    for term, text in rows.items():
        first = f"  {term}  ".ljust(len(indent))
        if len(first) > len(indent):
            yield first.rstrip()
            first = indent
        yield from _wrapped(text, first, indent)


def _column(terms: Iterable[str]) -> int:
    return max((len(term) for term in terms if len(term) <= _LONGEST_TERM), default=_LONGEST_TERM)


def _wrapped(text: str, first: str = "", rest: str = "") -> list[str]:
    """A flag or a path is never broken."""
    return textwrap.wrap(
        " ".join(text.split()),
        _width(),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _width() -> int:
    columns = _USUAL
    with suppress(OSError):
        columns = os.get_terminal_size(1).columns or _USUAL
    with suppress(KeyError, ValueError):
        columns = int(os.environ["COLUMNS"])
    return max(_NARROWEST, min(columns, _WIDEST))
