"""Masking secrets in every field of a result, whether it is being made or read.

Only free text is masked. A field that is declared as a number or as one of our own words is left
alone, even under a key such as /run/secrets/token.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel

from enclavelab.core.secret_rules import MASK, is_secret
from enclavelab.core.secrets import redact_command, redact_prose, secrets_in


@dataclass(frozen=True)
class _Table:
    """A mapping whose keys are the user's names."""

    values: "_Shape"


_Shape = type[BaseModel] | _Table | Literal["ours", "anything"]
"""What a field is declared to hold. A list has the shape of its items."""


def redacted(model: type[BaseModel], fields: dict[str, Any]) -> dict[str, Any]:
    """A document's fields. What is a secret in one of them is masked in all."""
    masked: dict[str, Any] = _redacted("", fields, model, set(_secrets("", fields, model)))
    return masked


def is_command(name: str, value: object) -> bool:
    return (
        name.endswith(("command", "commands", "options"))
        and isinstance(value, list | tuple)
        and all(isinstance(word, str) for word in value)
    )


def _secrets(name: str, value: Any, shape: _Shape) -> Iterator[str]:
    if isinstance(value, str):
        if is_secret(name, value):
            yield value
    elif is_command(name, value):
        yield from secrets_in(value)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(name, item, shape)
    elif isinstance(value, dict | BaseModel):
        for _, label, item, inner in _labelled(value, shape):
            yield from _secrets(label, item, inner)


def _redacted(name: str, value: Any, shape: _Shape, known: Collection[str]) -> Any:
    if isinstance(value, str):
        return MASK if is_secret(name, value) else redact_prose(value, known)
    if is_command(name, value):
        return redact_command(value, known)
    if isinstance(value, list | tuple):
        items = [_redacted(name, item, shape, known) for item in value]
        return value if items == list(value) else items
    if isinstance(value, dict | BaseModel):
        changed = {
            key: new
            for key, label, item, inner in _labelled(value, shape)
            if (new := _redacted(label, item, inner, known)) != item
        }
        if changed:
            return value | changed if isinstance(value, dict) else value.model_copy(update=changed)
    return value


def _labelled(
    table: dict[Any, Any] | BaseModel, shape: _Shape
) -> Iterator[tuple[Any, str, Any, _Shape]]:
    """Each field that may hold free text, with the name that says whether it is a secret."""
    fields, shape = (table, shape) if isinstance(table, dict) else (vars(table), type(table))
    declared = _shapes(shape) if isinstance(shape, type) else {}
    for key, item in fields.items():
        inner = shape.values if isinstance(shape, _Table) else declared.get(key, "anything")
        if inner == "ours" or item is None or isinstance(item, int | float):
            continue
        label = key
        if declared and key == "key":
            label = ""
        elif declared and key in ("value", "values"):
            label = fields.get("key") or fields.get("name") or key
        yield key, str(label), item, inner


@cache
def _shapes(model: type[BaseModel]) -> dict[str, _Shape]:
    return {name: _shape(field.annotation) for name, field in model.model_fields.items()}


def _shape(annotation: Any) -> _Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal or annotation in (bool, int, float, NoneType, ...):
        return "ours"
    if origin is Annotated:
        return _shape(arguments[0])
    if origin is dict:
        values = _shape(arguments[1])
        return values if values == "ours" else _Table(values)
    if arguments:  # a list, a tuple or a union
        shapes = {each for each in map(_shape, arguments) if each != "ours"}
        return "anything" if len(shapes) > 1 else next(iter(shapes), "ours")
    is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return annotation if is_model else "anything"
