"""Files of environment variables: written to be sourced, and read without a shell."""

import io
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text
from enclavelab.core.wrapping import wrap
from enclavelab.jobs.fields import as_text
from enclavelab.results.configuration import Value
from enclavelab.runtimes.backend import Backend
from enclavelab.runtimes.interface import Runtime

HERE = "$PWD/"
"""Starts the path of a file that lies beside the variables."""
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"


def variables_text(title: str, values: Sequence[Value], given: Mapping[str, str]) -> str:
    """`values` with their reasons, and then the variables that the user has `given`."""
    lines = [f"# {title}"]
    for each in values:
        beside = each.value.startswith(HERE)
        word = '"$PWD"/' * beside + shlex.quote(each.value.removeprefix(HERE))
        comment = (f"# {line}" for line in wrap(each.reason, 98))
        lines += ["", *comment, f"export {each.key}={word}"]
    if given:
        lines += ["", "# Given with --env."]
    for name, text in given.items():
        if not re.fullmatch(_NAME, name):
            raise BadInput(f"A shell cannot set {name!r}.", "Use letters, digits and '_'.")
        lines.append(f"export {name}={shlex.quote(text)}")
    return "\n".join(lines) + "\n"


def read_variables(path: Path) -> dict[str, str]:
    """The assignments in such a file. Nothing in it is run, and only a leading $PWD is expanded."""
    text = read_text(path, "variables")
    variables: dict[str, str] = {}
    stream = io.StringIO(text)
    words = shlex.shlex(stream, posix=True)
    words.whitespace_split, words.commenters = True, ""
    fix = "Write one variable on each line, as export NAME=VALUE."
    while True:
        start = stream.tell()
        rest = text[start:].lstrip()
        line = text.count("\n", 0, len(text) - len(rest)) + 1
        if rest.startswith("#"):
            stream.seek(len(text) - len(rest.partition("\n")[2]))
            continue
        try:
            word = words.get_token()
        except ValueError as error:
            raise BadInput(f"{path}, line {line}: a quote is not closed.", fix) from error
        if word is None:
            return variables
        if word == "export":
            continue
        name, equals, setting = word.partition("=")
        if not (equals and re.fullmatch(_NAME, name)):
            raise BadInput(f"{path}, line {line}: {word!r} sets no variable.", fix)
        if setting.startswith(HERE) and not rest.startswith(f"{name}='"):
            setting = str(path.absolute().parent / setting.removeprefix(HERE))
        variables[name] = setting


def chosen_variables(backend: Backend, runtime: Runtime, prefix: str) -> dict[str, str]:
    """Those that stand for the settings which the user gave, and then the extra keys."""
    chosen = {}
    for key, value in {**runtime.keys(backend.settings), **backend.options.configuration}.items():
        if not (key.startswith(prefix) and key.isidentifier()):
            raise BadInput(
                f"{backend.name} has no key '{key}'.", f"Its keys are the variables {prefix}*."
            )
        chosen[key] = str(int(value)) if isinstance(value, bool) else as_text(value)
    return chosen
