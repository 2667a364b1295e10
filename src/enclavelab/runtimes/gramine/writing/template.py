"""Text that passes through Jinja and then TOML, and is the same text afterwards."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.runtimes.gramine.writing.names import fault, refuse_garbled_path

_WIDTH = 100
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


class Jinja(str):
    """The inside of a TOML string that is ours, and that Jinja is meant to expand."""


@dataclass(frozen=True)
class Item:
    """One line of a list."""

    value: object
    reason: str = ""
    when: str = ""
    """A Jinja condition."""


@dataclass(frozen=True)
class Entry:
    key: str
    """Dotted, and quoted as TOML needs."""
    value: object
    reason: str
    insecure: bool = False
    when: str = ""


def render(heading: Sequence[str], entries: Iterable[Entry], variables: Mapping[str, str]) -> str:
    """`variables` are Jinja expressions, for conditions to use."""
    lines = [line for paragraph in heading for line in (*_comment(paragraph), "#")]
    lines += [f"# {{% set {name} = {value} %}}" for name, value in variables.items()]
    for entry in entries:
        reason = f"INSECURE: {entry.reason}" if entry.insecure else entry.reason
        _check(entry.key, entry.value)
        assignment = f"{entry.key} = {literal(entry.value)}"
        lines += ["", *_only(entry.when, [*_comment(reason), assignment])]
    return "\n".join(lines) + "\n"


def _check(key: str, value: object) -> None:
    """Only a path is shown, since another value may be a secret."""
    match value:
        case Jinja():
            pass
        case str() if key.startswith(("fs.", "libos.entrypoint")) or key.endswith("_files"):
            refuse_garbled_path(value.removeprefix("file:"))
        case str() if why := fault(value):
            raise BadInput(
                f"A manifest cannot hold a value of {key}, because it {why}.",
                "Change it, or give it at the start, with --insecure argv or --pass-env.",
            )
        case Item():
            _check(key, value.value)
        case Mapping():
            _check(key, list(value.values()))
        case [*items]:
            for item in items:
                _check(key, item)


def literal(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
        case Jinja():
            return f'"{value}"'
        case str():
            return _quoted(value)
        case Mapping():
            pairs = (f"{key_part(key)} = {literal(each)}" for key, each in value.items())
            return f"{{ {', '.join(pairs)} }}"
        case [Item(), *_]:
            lines = (
                f"  {line}\n"
                for item in value
                if isinstance(item, Item)
                for line in _only(item.when, [*_comment(item.reason), f"{literal(item.value)},"])
            )
            return f"[\n{''.join(lines)}]"
        case [*items]:
            return f"[{', '.join(map(literal, items))}]"
    raise BadInput(f"A manifest cannot hold {value!r}.", "Give text, a number, a list or a table.")


def key_part(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _quoted(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise BadInput(
            f"A manifest cannot hold {text!a}, which is not UTF-8 text.",
            "Rename it, or pass it at run time with --insecure argv or --pass-env.",
        )
    if text.isprintable() and not re.search(r'[{}"\\]', text):
        return f'"{text}"'
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(char: str) -> str:
    # Jinja sees no brace, and TOML gives it back.
    if char in "{}" or not (char.isprintable() or char in _SHORT_ESCAPES):
        return f"\\u{ord(char):04X}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08X}"
    return _SHORT_ESCAPES.get(char, char)


def _comment(text: str) -> list[str]:
    if not text:
        return []
    shown = "".join(_escaped(c) if c in "{}" or not c.isprintable() else c for c in text)
    lines = textwrap.wrap(shown, _WIDTH - 4, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def _only(condition: str, lines: list[str]) -> list[str]:
    """The statements sit in comments, so that the template is TOML too."""
    return [f"# {{% if {condition} %}}", *lines, "# {% endif %}"] if condition else lines
