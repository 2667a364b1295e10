"""Writing the job file."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from enclavelab import __version__
from enclavelab.core.validation import validate
from enclavelab.jobs import Job
from enclavelab.research.sgxtuner.document import Document
from enclavelab.research.sgxtuner.parameters import read_parameters
from enclavelab.research.sgxtuner.programs import PLACEHOLDER, read_programs
from enclavelab.research.sgxtuner.search import read_search

_COMMENT_WIDTH = 96


@dataclass(frozen=True)
class Imported:
    text: str
    """The job file."""
    notes: list[str]
    """What was changed or left out, or is for the user to fill in. They are its comments too."""


def import_sgxtuner(path: Path | str) -> Imported:
    """The job that an SGXTuner conf.xml describes. Nothing is run or written."""
    document = Document(Path(path))
    notes: list[str] = []
    tables = read_programs(document, notes)
    parameters = read_parameters(document, notes)
    if parameters.build_env:
        tables["build"] = {"command": [PLACEHOLDER], "env": parameters.build_env}
        notes.append(
            f"Write the build's command in place of {PLACEHOLDER} under [build]. It has the "
            "compile-time parameters as variables, and should write into {build}."
        )
    tables |= {"parameters": parameters.tables, "tune": read_search(document, notes)}
    notes += [f"Not carried over: {what}." for what in document.unread()]
    notes = [_printable(note) for note in notes]
    validate(Job, tables, path)
    return Imported(
        _written(tables, _printable(f"Imported from {document.path.name}."), notes), notes
    )


def _written(tables: dict[str, dict[str, Any]], title: str, notes: list[str]) -> str:
    file = tomlkit.document()
    file.add(tomlkit.comment(title))
    for note in notes:
        for line in textwrap.wrap(f"- {note}", _COMMENT_WIDTH, subsequent_indent="  "):
            file.add(tomlkit.comment(line))
    file.add(tomlkit.nl())
    file["release"] = __version__
    for name, fields in tables.items():
        table = tomlkit.table(is_super_table=False)
        for key, value in fields.items():
            table[key] = _inline(value) if isinstance(value, dict) else value
        file[name] = table
    return tomlkit.dumps(file)


def _inline(fields: dict[str, Any]) -> object:
    table = tomlkit.inline_table()
    table.update(fields)
    return table


def _printable(text: str) -> str:
    """On one line, so that it can neither leave a comment nor steer a terminal."""
    return "".join(each if each.isprintable() else "?" for each in " ".join(text.split()))
