"""Outside runtimes/, no code tells runtimes apart by name or spells their keys. It asks them."""

import ast
import re
from pathlib import Path

import pytest

import enclavelab
from enclavelab.runtimes.registry import all_runtimes

SOURCE = Path(enclavelab.__file__).parent
NAMES = {name for one in all_runtimes() for name in (one.name, one.model, *one.backends())}
KEY = re.compile(
    "|".join(
        [
            r"(?<![\w./-])(sgx|libos|loader)\.[a-z]|\bfs\.(mounts|root|start_dir|insecure)",
            r"\bsys\.(stack|brk|fds|debug__|experimental__|insecure__|disallow_|enable_)",
            r"\b(resource_limits\.|process\.default_|metadata\.debuggable|feature\.[a-z])",
            r"\b(SCONE|SGXLKL)_|\b(Heap|Stack)(Max|Min|Init)Size|\bTCS(Max)?Num|\bDisableDebug",
            *(re.escape(key) for one in all_runtimes() for key in one.setting_keys.values()),
        ]
    )
)


def is_name(node):
    return isinstance(node, ast.Constant) and node.value in NAMES


def compared(node):
    """The parts of `node` that tell one thing from another, now or through a table or a name."""
    match node:
        case ast.Compare(left, _, others):
            return [part for side in (left, *others) for part in getattr(side, "elts", [side])]
        case ast.Call(ast.Attribute(_, "startswith" | "endswith"), [argument]):
            return getattr(argument, "elts", [argument])
        case ast.MatchValue(value) | ast.Assign(_, value) | ast.AnnAssign(_, _, value):
            return [value]
        case ast.Dict(keys):
            return keys
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) if all(map(is_name, items)):
            return items
    return []


def offences(text):
    nodes = list(ast.walk(ast.parse(text)))
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "help":
            prose.update(ast.walk(node.value))
    found = {part for node in nodes for part in compared(node) if is_name(part)}
    texts = (n for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    found |= {node for node in texts if node not in prose and KEY.search(node.value)}
    return sorted((node.lineno, node.value) for node in found)


def test_only_runtimes_know_their_names_and_keys():
    # The modules at the top are the public face, which only gives other names to what is below.
    paths = (p for p in SOURCE.glob("*/**/*.py") if not p.is_relative_to(SOURCE / "runtimes"))
    found = [
        f"{path.relative_to(SOURCE)}:{line}: {text!r}"
        for path in sorted(paths)
        for line, text in offences(path.read_text())
    ]
    assert not found, "\n".join(found)


def test_no_runtime_imports_another():
    folders = {type(one).__module__ for one in all_runtimes()}
    for path in (SOURCE / "runtimes").rglob("*.py"):
        own = f"enclavelab.runtimes.{path.relative_to(SOURCE / 'runtimes').parts[0]}"
        imported = set(re.findall(r"(?:from|import) (enclavelab\.runtimes\.\w+)", path.read_text()))
        assert not imported & folders - {own}, path


@pytest.mark.parametrize(
    "code",
    [
        'settings.runtime == "vm"',
        'on in ("native", "gramine-direct")',
        'on.startswith("gramine")',
        'MODES = {"scone": "mn"}',
        'ALWAYS = ("scone", "sgx-lkl")',
        'PORT = "sdk-port"',
        'match on:\n case "occlum": pass',
        'fix = f"Set sgx.max_threads = {slots}."',
        'print("Raise SCONE_HEAP.")',
        'keys["resource_limits.user_space_size"]',
    ],
)
def test_each_way_of_knowing_is_noticed(code):
    assert offences(code)


@pytest.mark.parametrize(
    "code",
    ['"""For `sgx.max_threads`."""', 'Option(help="Like sgx.debug=true.")', "print(sgx.usable)"],
)
def test_prose_and_attributes_are_left_alone(code):
    assert not offences(code)
