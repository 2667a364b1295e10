"""The values of an Occlum.json or an Occlum.yaml, with their lines."""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text
from enclavelab.core.nesting import Key
from enclavelab.runtimes.reading.configuration import place
from enclavelab.runtimes.reading.key_lines import json_lines

_NAME = re.compile(r'"(\w+)"\s*:')
_MOST_VALUES, _LONGEST_NUMBER = 50_000, 100
# Occlum converts with yq, for which 'yes' and 'on' are text.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Parsed(NamedTuple):
    table: Any
    lines: dict[Key, int]
    repeated: list[Key]


class _Pairs(list[tuple[str, Any]]):
    """A JSON object, with the names that it has twice."""


def parse_json(path: Path) -> Parsed:
    text = read_text(path, "JSON")

    def repeated(value: Any, key: Key) -> Iterator[Key]:
        seen = set()
        if isinstance(value, list):
            for name, inner in value if isinstance(value, _Pairs) else enumerate(value):
                yield from [(*key, name)] if name in seen else repeated(inner, (*key, name))
                seen.add(name)

    try:
        # int refuses NaN and Infinity, which are not JSON.
        pairs = json.loads(text, object_pairs_hook=_Pairs, parse_constant=int)
        return Parsed(json.loads(text), json_lines(text), list(repeated(pairs, ())))
    except json.JSONDecodeError as error:
        names = _NAME.findall(text, 0, error.pos)
        raise BadInput(
            f"{place(path, error.lineno, names[-1] if names else '')}: not valid JSON: "
            f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}.",
            "Correct that line. JSON allows no comments, and no comma after the last item.",
        ) from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read as JSON.", "Give an Occlum.json.") from error


def parse_yaml(path: Path) -> Parsed:
    """No tag makes an object, and aliases expand only so far."""
    lines: dict[Key, int] = {}
    repeated: list[Key] = []
    loader, values = yaml.SafeLoader(""), count()

    def value(node: Any, key: Key) -> Any:
        if next(values) > _MOST_VALUES:
            raise ValueError("too many values")
        lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [value(item, (*key, at)) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return table(node, key)
        if len(node.value) > _LONGEST_NUMBER:
            return node.value
        if node.tag.endswith((":bool", ":null")):
            return _WORDS.get(node.value.lower(), node.value)
        return (
            loader.construct_object(node) if node.tag.endswith((":int", ":float")) else node.value
        )

    def table(node: Any, key: Key) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for name, inner in node.value:
            if name.tag.endswith(":merge"):
                for each in inner.value if isinstance(inner, yaml.SequenceNode) else [inner]:
                    merged = value(each, key) | merged
                continue
            if name.value in own:
                repeated.append((*key, name.value))
            lines[(*key, name.value)] = name.start_mark.line + 1
            own[name.value] = value(inner, (*key, name.value))
        return merged | own

    try:
        root = yaml.compose(read_text(path, "YAML"), yaml.SafeLoader)
        return Parsed(root and value(root, ()), lines, repeated)
    except yaml.MarkedYAMLError as error:
        where = place(path, error.problem_mark.line + 1 if error.problem_mark else None)
        fix = "Correct that line. Indent with spaces, not tabs."
        raise BadInput(f"{where}: not valid YAML: {error.problem}.", fix) from error
    except (yaml.YAMLError, ValueError, TypeError, IndexError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read as YAML.", "Give an Occlum.yaml.") from error
