"""The interposer's modules import only downwards, and never in a circle."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "crates" / "interposer" / "src"
MAY_IMPORT = {
    "base": set(),
    "observer": {"base"},
    "interception": {"base", "observer"},
    "observers": {"base", "observer"},
}


def named_paths(code, module):
    """Every path in `code` that starts from `crate` or `super`, in full."""
    code = re.sub(r"//.*", "", code)
    while group := re.search(r"((?:\w+::)+)\{([^{}]*)\}", code):
        members = ", ".join(group[1] + member for member in re.findall(r"[\w:]+", group[2]))
        code = code[: group.start()] + members + code[group.end() :]
    for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", code):
        names = path.split("::")
        start = () if names[0] == "crate" else module[: -names.count("super")]
        yield (*start, *(name for name in names if name not in ("crate", "super")))


def imports_within(*parent):
    """For each module directly in `parent`, which of the others it names."""
    depth, graph = len(parent), defaultdict(set)
    for file in SOURCE.joinpath(*parent).rglob("*.rs"):
        parts = file.relative_to(SOURCE).with_suffix("").parts
        module = tuple(part for part in parts if part not in ("mod", "main"))
        if module != parent:
            paths = named_paths(file.read_text(), module)
            graph[module[depth]] |= {path[depth] for path in paths if path[:depth] == parent}
    return {name: (named & graph.keys()) - {name} for name, named in graph.items()}


def test_every_way_of_naming_a_module_is_seen():
    code = "use crate::{a, b::{c, d},};\nuse super::super::e; // crate::f\nsuper::g::h();"
    assert set(named_paths(code, ("x", "y", "z"))) == {
        ("a",),
        ("b", "c"),
        ("b", "d"),
        ("x", "e"),
        ("x", "y", "g", "h"),
    }


def test_interception_and_observers_meet_only_in_the_interface():
    assert imports_within() == MAY_IMPORT


@pytest.mark.parametrize("layer", ["base", "interception", "observers"])
def test_no_modules_of_a_layer_import_each_other_in_a_circle(layer):
    graph = imports_within(layer)
    assert any(graph.values())
    TopologicalSorter(graph).prepare()
