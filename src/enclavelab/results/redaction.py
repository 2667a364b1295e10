"""Masking secrets in every field of a result, whether it is being made or read."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel

from enclavelab.core.secret_rules import MASK, is_secret
from enclavelab.core.secrets import redact_command, redact_prose, secrets_in


def redacted(fields: dict[str, Any]) -> dict[str, Any]:
    """A document's fields. What is a secret in one of them is masked in all."""
    known = set(_secrets("", fields))
    return {name: _redacted(name, value, known) for name, value in fields.items()}


def is_command(name: str, value: object) -> bool:
    return (
        name.endswith(("command", "commands", "options"))
        and isinstance(value, list | tuple)
        and all(isinstance(word, str) for word in value)
    )


def _secrets(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if is_secret(name, value):
            yield value
    elif is_command(name, value):
        yield from secrets_in(value)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(name, item)
    elif isinstance(value, dict | BaseModel):
        for _, label, item in _labelled(value):
            yield from _secrets(label, item)


def _redacted(name: str, value: Any, known: Collection[str]) -> Any:
    if isinstance(value, str):
        return MASK if is_secret(name, value) else redact_prose(value, known)
    if is_command(name, value):
        return [redact_prose(word, known) for word in redact_command(value)]
    if isinstance(value, list | tuple):
        items = [_redacted(name, item, known) for item in value]
        return value if items == list(value) else items
    if isinstance(value, dict | BaseModel):
        changed = {
            key: new
            for key, label, item in _labelled(value)
            if (new := _redacted(label, item, known)) != item
        }
        if changed:
            return value | changed if isinstance(value, dict) else value.model_copy(update=changed)
    return value


def _labelled(table: dict[Any, Any] | BaseModel) -> Iterator[tuple[Any, str, Any]]:
    """Each field that may hold text, and the name that says whether it is a secret."""
    fields = table if isinstance(table, dict) else vars(table)
    for key, item in fields.items():
        if item is None or isinstance(item, int | float):
            continue
        label = key
        if key in ("value", "values"):
            label = fields.get("key") or fields.get("name") or key
        yield key, "" if key == "key" else str(label), item
