"""Text that passes through Jinja and then TOML unchanged, and the names that cannot."""

import os
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.jobs.root import HOST, Root
from enclavelab.profiles import RecordedRun

_WIDTH = 100
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_NOT_UTF8 = "is not UTF-8"
_LOST = "\ufffd"
"""What a profile has in place of such bytes."""


class Jinja(str):
    """The inside of a TOML string that is ours, and that Jinja is meant to expand."""


ROOT = "root"
"""The template's variable for the folder that has an image's files. Empty in its container."""


def uri(path: str, root: Root) -> str:
    """Of one of the program's files."""
    if not root.is_image:
        return f"file:{path}"
    refuse_garbled_path(path, root)
    return Jinja(f"file:{{{{ {ROOT} }}}}{_quoted(path)[1:-1]}")


@dataclass(frozen=True)
class Item:
    """One line of a list."""

    value: object
    reason: str = ""
    when: str = ""
    """A Jinja condition."""


@dataclass(frozen=True)
class KeyEntry:
    key: str
    """Dotted, and quoted as TOML needs."""
    value: object
    reason: str
    insecure: bool = False
    when: str = ""


def render(
    heading: Sequence[str],
    entries: Iterable[KeyEntry],
    variables: Mapping[str, str],
    root: Root = HOST,
) -> str:
    """`variables` are Jinja expressions, for conditions to use."""
    lines = [line for paragraph in heading for line in (*_comment(paragraph), "#")]
    lines += [f"# {{% set {name} = {value} %}}" for name, value in variables.items()]
    for entry in entries:
        reason = f"INSECURE: {entry.reason}" if entry.insecure else entry.reason
        _check(entry.key, entry.value, root)
        assignment = f"{entry.key} = {literal(entry.value)}"
        lines += ["", *_only(entry.when, [*_comment(reason), assignment])]
    return "\n".join(lines) + "\n"


def _check(key: str, value: object, root: Root) -> None:
    """Only a path is shown, since another value may be a secret."""
    match value:
        case Jinja():
            pass
        case str() if key.startswith(("fs.", "libos.entrypoint")) or key.endswith("_files"):
            refuse_garbled_path(value.removeprefix("file:"), root)
        case str() if why := fault(value):
            raise BadInput(
                f"A manifest cannot hold a value of {key}, because it {why}.",
                "Change it, or give it at the start, with --insecure argv or --pass-env.",
            )
        case Item():
            _check(key, value.value, root)
        case Mapping():
            _check(key, list(value.values()), root)
        case [*items]:
            for item in items:
                _check(key, item, root)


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


def fault(text: str) -> str | None:
    """Why no manifest can hold it."""
    if re.search("[\ud800-\udfff]", text):
        return _NOT_UTF8
    # gramine-manifest writes these escapes in lower case, and the loader reads only capitals.
    if found := re.search("[\0\x0b\x0e\x0f\x1a-\x1f\x7f]|'''", text):
        return f"holds {found[0]!r}, which Gramine's parser refuses"
    return None


def unnameable_file(path: str) -> BadInput:
    shown = os.fsencode(path).decode(errors="backslashreplace")
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in shown)
    return BadInput(
        f"A manifest cannot name {shown}, because that name {fault(path) or _NOT_UTF8}.",
        "Rename it. Or give a folder above it --mount FOLDER=encrypted, whose files need no entry.",
    )


def refuse_garbled_path(path: str, root: Root) -> None:
    """A name may truly hold U+FFFD, and then the file is there."""
    if fault(path):
        raise unnameable_file(path)
    if _LOST in path and not root.lexists(path):
        raise unnameable_file(_original(path, root))


def refuse_garbled_command(run: RecordedRun) -> None:
    refuse_garbled_path(run.cwd, run.root)
    refuse_garbled_path(run.executable, run.root)
    for position, word in enumerate(run.command):
        if _LOST in word and not run.command_is_utf8:
            raise BadInput(
                f"A manifest cannot hold argument {position} of the command, which is not UTF-8.",
                "Record with UTF-8 text in its place. With --insecure argv you can then give "
                "the real one at the start.",
            )


def _original(path: str, root: Root) -> str:
    """The file that a profile's path stands for, if there is one."""
    folder, name = os.path.split(path)
    folder = _original(folder, root) if _LOST in folder else folder
    names = root.listdir(folder) if root.isdir(folder) and root.access(folder, os.R_OK) else []
    same = (each for each in names if os.fsencode(each).decode(errors="replace") == name)
    return os.path.join(folder, next(same, name))
