"""Checking a configuration's names and types against a table of what its runtime takes.

A shape is a type, a tuple of the words allowed, a range, a list of one shape, a table of shapes
(in which '*' is any name), or a function that checks the value itself.
"""

from typing import Any

from enclavelab.core.errors import nearest, suggest
from enclavelab.core.nesting import Key, dotted, leaves
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.reading.configuration import RuntimeFile, Unknown, shown

# JSON has no comments, so people write them as keys.
_COMMENTS = ("//", "#", "_")
_TYPES = {
    str: ("text", "Put it in double quotes."),
    int: ("a whole number", "Write digits, without quotes."),
    bool: ("true or false", "Write one of the two, without quotes."),
    list: ("a list", "Put its items in square brackets."),
    dict: ("a table of keys", "Give the keys that belong under it."),
}


def conform(file: RuntimeFile, schema: dict[str, Any], *, strict: bool) -> None:
    """Report all that does not fit. `strict` is whether the runtime refuses an unknown key."""

    def visit(key: Key, shape: Any) -> None:
        value = file.written(key)
        if isinstance(value, Unknown) or shape is object:
            return
        if isinstance(shape, tuple):
            if value not in shape:
                file.refuse(key, "is not one of its choices", suggest(str(value), shape))
        elif isinstance(shape, range):
            if has_type(file, key, int) and value not in shape:
                file.refuse(key, "is out of range", f"Use {shape[0]} to {shape[-1]}.")
        elif isinstance(shape, list):
            for index in range(len(value) if has_type(file, key, list) else 0):
                visit((*key, index), shape[0])
        elif isinstance(shape, dict):
            for name in value if has_type(file, key, dict) else ():
                if name in shape or "*" in shape:
                    visit((*key, name), shape.get(name, shape.get("*")))
                elif not isinstance(name, Unknown) and (strict or not name.startswith(_COMMENTS)):
                    unknown((*key, name), shape)
        elif isinstance(shape, type):
            has_type(file, key, shape)
        else:
            shape(file, key)

    def unknown(key: Key, siblings: dict[str, Any]) -> None:
        inner = [found for found, _ in leaves(file.written(key), key)]
        if len(inner) == 1 and all(isinstance(part, str) for part in inner[0]):
            key = inner[0]
        known = [dotted(found) for found, _ in leaves(schema) if 0 not in found]
        known += [dotted(found[: found.index(0)]) for found, _ in leaves(schema) if 0 in found]
        moved = (name for name in known if name.endswith(f".{key[-1]}"))
        in_list = any(isinstance(part, int) for part in key)
        match = (
            nearest(str(key[-1]), siblings)
            if in_list
            else next(moved, None) or nearest(dotted(key), known)
        )
        message = "There is no such key" + ("." if strict else ", so it has no effect.")
        fix = f"Did you mean '{match}'?" if match else "Remove it."
        file.report(ReviewId.UNKNOWN_KEY, key, message, fix, strict)

    visit((), schema)


def has_type(file: RuntimeFile, key: Key, wanted: type) -> bool:
    """Refuses the value if it has not."""
    fits = type(file.written(key)) is wanted
    if not fits:
        what, fix = _TYPES[wanted]
        file.refuse(key, f"is not {what}", fix)
    return fits


def require(file: RuntimeFile, key: Key, example: object) -> None:
    """Report a key that must be there."""
    if file.written(key) is None and file.get(key[:-1], {}) is not None:
        file.lines.setdefault(key, file.line(key[:-1]) or 1)
        file.report(
            ReviewId.MISSING_KEY, key, "It is required.", f"Add it, such as {shown(example)}."
        )
