"""The keys of a Pydantic model, as a table for someone who reads or writes its file."""

import json
from collections.abc import Callable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from reference.page import Page, code
from reference.sources import attribute

Model = type[BaseModel]
_PLAIN = {bool: "flag", int: "integer", float: "number", str: "text", NoneType: "null", Any: "any"}
_WRITTEN_AS = {"Command": "command", "Seconds": "duration"}
_MOST_CHOICES = 7


def type_words(hint: Any, named: Callable[[Model], str], null: bool = True) -> str:
    """Such as 'list of text'. TOML has no `null`."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return type_words(parts[0], named, null)
    if origin is Literal:
        return code(*parts) if len(parts) <= _MOST_CHOICES else "text"
    if origin in (Union, UnionType):
        each = [type_words(part, named, null) for part in parts if null or part is not NoneType]
        if "text" in each and "flag" in each:
            return "value"
        return " or ".join(dict.fromkeys(each)).replace("integer or number", "number")
    if origin is dict:
        return f"map of {type_words(parts[1], named, null)}"
    if origin is tuple and parts[-1] is not ...:
        return "pair"
    if origin in (list, tuple):
        return f"list of {type_words(parts[0], named, null)}"
    return _PLAIN.get(hint) or named(hint)


def models_in(hint: Any) -> Iterator[Model]:
    if get_origin(hint) is None and isinstance(hint, type) and issubclass(hint, BaseModel):
        yield hint
    for part in get_args(hint):
        yield from models_in(part)


def written_keys(page: Page, model: Model, table: str) -> None:
    """For a table of a TOML file."""
    rows = []
    for name, field in model.model_fields.items():
        key, declared = field.alias or name, attribute(model, name)
        kind = _WRITTEN_AS.get(declared.annotation.removesuffix(" | None"))
        kind = kind or type_words(field.annotation, lambda _: "table", null=False)
        words = page.describe(f"{table}.{key}", declared.words)
        rows.append([code(key), kind.replace("map of any", "table"), _default(field), words])
    page.table(["Key", "Type", "Default", "Meaning"], rows)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    empty = field.default_factory or field.default in (None, (), "", {})
    return "" if empty else code(json.dumps(field.default))
