"""Checking a user's file: that no later release wrote it, and that it fits its Pydantic model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from enclavelab import __version__
from enclavelab.core.errors import BadInput, nearest, suggest
from enclavelab.core.nesting import dotted

Model = TypeVar("Model", bound=BaseModel)
_RELEASE = re.compile(r"[0-9][0-9A-Za-z.+!-]{0,39}")


def validate(model: type[Model], data: object, source: object) -> Model:
    """Build `model` from `data`. `source`, usually a path, starts any error message."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise explain(error, model, source) from error


def explain(error: ValidationError, model: type[BaseModel], source: object) -> BadInput:
    """The first problem in `error`, with its fix."""
    # A mistyped key also shows up as a missing one, and the typo is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    location, value = problem["loc"], problem["input"]
    key = dotted(location)
    context = problem.get("ctx", {})
    match problem["type"]:
        case "extra_forbidden":
            return BadInput(f"{source}: unknown key '{key}'.", _key_fix(model, location))
        case "missing":
            return BadInput(f"{source}: '{key}' is missing.", "Add it.")
        case "literal_error" | "enum" if isinstance(value, str):
            choices = context["expected"].split("'")[1::2]
            return BadInput(f"{source}: '{key}' cannot be '{value}'.", suggest(value, choices))
        case "value_error":
            cause, _, fix = str(context["error"]).partition("\n")
            where = f"{source}: {key}" if key else source
            return BadInput(f"{where}: {cause}", fix or "Correct it.")
        case "model_type" | "dict_type":
            rule = "It should be a table"
        case "tuple_type" | "list_type":
            rule = "It should be a list, in square brackets"
        case _:
            rule = problem["msg"].replace("Input should", "It should", 1)
    return BadInput(f"{source}: '{key}' cannot be {value!r:.60}.", f"{rule}.")


def _key_fix(model: type[BaseModel], location: Sequence[int | str]) -> str:
    name = str(location[-1])
    siblings = [key for table in _tables_at(model, location[:-1]) for key in _fields(table)]
    # At the top of a file, a key that a section has is more likely misplaced than mistyped.
    if len(location) == 1 or not nearest(name, siblings):
        for section in _fields(model):
            if any(name in _fields(table) for table in _tables_at(model, [section])):
                return f"Move it under [{section}]."
    return suggest(name, siblings)


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _tables_at(annotation: Any, location: Sequence[int | str]) -> Iterator[type[BaseModel]]:
    """The models that a value at `location` may have, looking through unions and containers."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if location:
            yield from _tables_at(_fields(annotation).get(str(location[0])), location[1:])
        else:
            yield annotation
        return
    is_container = get_origin(annotation) in (dict, list, tuple)
    for argument in get_args(annotation):
        yield from _tables_at(argument, location[1:] if is_container else location)


def check_format(source: object, header: Mapping[str, object], newest: int) -> None:
    """Raise BadInput if the `format` in `header` is beyond `newest`."""
    found = header.get("format")
    if isinstance(found, int) and found > newest:
        raise newer_format(source, found, newest, header.get("release"))


def newer_format(source: object, found: int, newest: int, release: object) -> BadInput:
    return BadInput(
        f"{source} has format {found!s:.20}, "
        f"and enclavelab {__version__} reads up to format {newest}.",
        release_to_get(release),
    )


def release_to_get(release: object) -> str:
    """The fix for a file that names `release` as its writer, or holds anything else there."""
    if isinstance(release, str) and release != __version__ and _RELEASE.fullmatch(release):
        return f"Install enclavelab {release}, which wrote it, or a later release."
    return "Install a newer enclavelab: the release that wrote it, or a later one."
