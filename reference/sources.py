"""Reading descriptions that a running program does not keep: those in its source files.

So they cost a user nothing at start-up, and a changed Rust comment needs no build to show.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
CRATES = ROOT / "crates"
PACKAGE = ROOT / "src/enclavelab"


class Attribute(NamedTuple):
    annotation: str
    words: str
    """The string on the line after it."""


class TomlKey(NamedTuple):
    value: str
    above: str
    after: str
    """The comments before its line, and at the end of it."""


def first_paragraph(text: str | None) -> str:
    return inspect.cleandoc(text or "").partition("\n\n")[0]


def own_docstring(thing: type) -> str:
    """Neither an inherited one, nor the one that `dataclass` makes up."""
    return ast.get_docstring(definition(thing)) or ""


def module_words(thing: object) -> str:
    """The first paragraph of the module that defines it."""
    return first_paragraph(getattr(inspect.getmodule(thing), "__doc__", ""))


def definition(thing: object) -> ast.ClassDef | ast.FunctionDef:
    """Of a class or a function at the top of its module."""
    kinds, name = (ast.ClassDef, ast.FunctionDef), getattr(thing, "__name__", "")
    body = _tree(thing.__module__).body
    return [node for node in body if isinstance(node, kinds) and node.name == name][-1]


@cache
def own_attributes(kind: type) -> dict[str, Attribute]:
    found = {}
    for node, after in pairwise([*definition(kind).body, None]):
        words = ""
        match after:
            case ast.Expr(ast.Constant(str(text))):
                words = inspect.cleandoc(text)
        match node:
            case ast.AnnAssign(ast.Name(name), annotation):
                found[name] = Attribute(ast.unparse(annotation), words)
            case ast.Assign([ast.Name(name)]):
                found[name] = Attribute("", words)
    return found


def attribute(kind: type, name: str) -> Attribute:
    """As the class declares it, with the words of the nearest class that describes it."""
    ours = (each for each in kind.__mro__ if each.__module__.startswith("enclavelab."))
    found = [own_attributes(each)[name] for each in ours if name in own_attributes(each)]
    return Attribute(found[0].annotation, next((each.words for each in found if each.words), ""))


def rust_items(path: Path, item: str) -> dict[str, str]:
    """The `///` comment of each line that the pattern `item` starts, by the pattern's group."""
    matches = re.finditer(rf"((?:^ *///.*\n)*)^ *{item}", _read(path), re.MULTILINE)
    return {match[2]: " ".join(match[1].replace("///", "").split()) for match in matches}


def rust_module(path: Path) -> str:
    """The first paragraph of the `//!` comment of a module, named without `.rs` or `/mod.rs`."""
    file = path / "mod.rs" if path.is_dir() else path.with_suffix(".rs")
    return first_paragraph("\n".join(re.findall(r"^//! ?(.*)", _read(file), re.MULTILINE)))


def toml_header(path: Path) -> str:
    """The comment at the top of the file."""
    lines = re.match(r"(?:#.*\n)*", _read(path))
    return re.sub(r"(?m)^# ?", "", lines[0] if lines else "").strip()


def toml_keys(path: Path) -> Iterator[tuple[str, TomlKey]]:
    """By dotted name, in a file that has a line for each key."""
    table, above = "", []
    for line in _read(path).splitlines():
        if line.startswith("#"):
            above.append(line.lstrip("# "))
            continue
        if header := re.match(r"\[([\w.-]+)\]", line):
            table = f"{header[1]}."
        elif key := re.fullmatch(r'"?([\w.-]+)"? = (.*?)(?: +# (.*))?', line):
            yield table + key[1], TomlKey(key[2], " ".join(above), key[3] or "")
        above = []


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _tree(module: str) -> ast.Module:
    return ast.parse(_read(Path(sys.modules[module].__file__ or "")))
