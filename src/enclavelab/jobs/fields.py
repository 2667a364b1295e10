"""The kinds of value in a job file, each accepting the ways people write it."""

import re
import shlex
import tomllib
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from enclavelab.core.errors import BadInput
from enclavelab.core.secrets import redact_text
from enclavelab.core.units import DURATION_PATTERN, parse_duration

Value = bool | int | float | str

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
_SHELL_OPERATOR = re.compile(r"(?<!\S)(?:\|\|?|&&?|;|<|[12&]?>\S*)(?!\S)")


class JobTable(BaseModel):
    """A table of a job file: an unknown key is a mistake."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def as_text(value: object) -> str:
    """A value as a command sees it, spelled as in TOML."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, Value):
        raise ValueError(f"{value} is not text or a number.\nPut it in quotes.")
    if "\0" in str(value):
        raise ValueError("a program cannot be given a NUL character.\nRemove it.")
    return str(value)


def spelled(value: object) -> object:
    """Text from a command line as the number, flag or list that it spells, if it spells one."""
    if isinstance(value, str):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {value}")["value"]
    return value


def _words(value: object) -> object:
    if isinstance(value, str):
        if operator := _SHELL_OPERATOR.search(_QUOTED.sub("_", value)):
            raise ValueError(
                f"'{operator[0]}' needs a shell, and commands run without one.\n"
                "Write: sh -c 'COMMAND'."
            )
        try:
            value = shlex.split(value)
        except ValueError as error:
            fix = f"Check the quotes in: {redact_text(str(value))}"
            raise ValueError(f"{str(error).lower()}.\n{fix}") from error
    if isinstance(value, list | tuple) and (not value or value[0] == ""):
        raise ValueError("the command is empty.\nName a program to run.")
    return value


def _seconds(value: object) -> object:
    try:
        return parse_duration(value) if isinstance(value, str) else value
    except BadInput as error:
        raise ValueError(str(error)) from error


def variable_name(name: str) -> str:
    if not re.fullmatch(r"[^=\0]+", name):
        raise ValueError(f"{name!r} cannot name an environment variable.\nRename it.")
    return name


Variable = Annotated[str, AfterValidator(variable_name)]
Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=Value)]
_WrittenCommand = Annotated[str, Field(min_length=1)] | Annotated[list[Value], Field(min_length=1)]
Command = Annotated[
    tuple[Text, ...], BeforeValidator(_words, json_schema_input_type=_WrittenCommand)
]
_Positive = Annotated[float, Field(gt=0, strict=True)]
_WrittenSeconds = _Positive | Annotated[str, Field(pattern=DURATION_PATTERN)]
Seconds = Annotated[_Positive, BeforeValidator(_seconds, json_schema_input_type=_WrittenSeconds)]
