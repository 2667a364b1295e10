"""The values within tables and lists, as TOML and JSON hold them."""

from collections.abc import Iterator
from typing import Any

Key = tuple[str | int, ...]
"""The way to a value: names in tables, and places in lists."""


def split(key: str | Key) -> Key:
    return tuple(key.split(".")) if isinstance(key, str) else key


def dotted(key: str | Key) -> str:
    """'fs.mounts[2].uri'."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in split(key))
    return "".join(parts).removeprefix(".")


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every value that is neither a table nor a list."""
    if isinstance(value, dict | list):
        for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*key, part))
    else:
        yield key, value
