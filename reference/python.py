"""python.md, from the signatures and docstrings of the public names."""

import ast
import inspect
from importlib import import_module
from types import ModuleType
from typing import Any, get_args, get_origin

from reference import job_file, results
from reference.page import Page, anchor, code, contents, link, prose
from reference.sources import PACKAGE, definition, own_attributes, own_docstring

_PACKAGES = ["jobs", "platforms", "predict", "profiles", "report", "results", "tuning"]
_PACKAGES += ["advice.porting", "bench.analysis", "tuning.paper", "tuning.sgxtuner"]
"""All that these export is public, as is all that the modules at the top export."""
_NAMES = {
    "bench.analysis.crossover": ["crossovers"],
    "bench.servers": ["Traffic", "server_job"],
    "configure.checking": ["check"],
    "nodes.connecting": ["open_nodes"],
    "nodes.interface": ["Nodes"],
    "report.csv": ["write_csv"],
    "tuning.weights": ["parameter_weights"],
}
"""The public names of modules that have private ones too."""
_WIDTH = 90


def page() -> Page:
    page = Page("python.md", "Python", "The functions and classes that a program may import.")
    page.text(
        "Every other name is private, and may change in any release. Bad input raises `BadInput`, "
        "and a job that fails raises `JobFailed`. Both are in `enclavelab.core.errors`, and have a "
        "`cause` and a `fix`."
    )
    public = public_names()
    page.text(contents(public))
    for path, names in public.items():
        page.heading(path)
        others = []
        for name, thing in names.items():
            if inspect.isfunction(inspect.unwrap(thing)):
                page.code(_signature(definition(thing), name), "python")
                page.text(page.describe(f"{path}.{name}", inspect.getdoc(thing)))
            elif (where := _elsewhere(thing)) or not inspect.isclass(thing):
                others.append(f"{code(name)}: {where or _value(thing)}")
            else:
                _class(page, path, thing)
        if others:
            page.text("It also has these names:")
            page.items(others)
    return page


def public_names() -> dict[str, dict[str, Any]]:
    tops = [path.stem for path in PACKAGE.glob("[a-z]*.py")]
    found = {}
    for name in sorted({*tops, *_PACKAGES, *_NAMES}):
        module = import_module(f"enclavelab.{name}")
        things = {each: getattr(module, each) for each in _NAMES.get(name) or module.__all__}
        if things := {each: it for each, it in things.items() if not isinstance(it, ModuleType)}:
            found[f"enclavelab.{name}"] = things
    return found


def _class(page: Page, path: str, kind: type) -> None:
    internal = [name for name, field in getattr(kind, "model_fields", {}).items() if field.exclude]
    page.code(f"class {kind.__name__}", "python")
    page.text(page.describe(f"{path}.{kind.__name__}", own_docstring(kind)))
    members = {
        f"{name}: {each.annotation}": each.words
        for name, each in own_attributes(kind).items()
        if each.annotation and not (name.startswith("_") or name in internal)
    }
    for node in definition(kind).body:
        if isinstance(node, ast.FunctionDef) and (node.name == "__init__" or node.name[0] != "_"):
            members[_member(kind, node)] = ast.get_docstring(node) or ""
    rows = [[code(member), prose(words)] for member, words in members.items() if words]
    page.table(["Member", "Meaning"], rows)
    if plain := [member for member, words in members.items() if not words]:
        page.text(f"It {'also has' if rows else 'has'} {code(*plain)}.")


def _member(kind: type, method: ast.FunctionDef) -> str:
    returns = ast.unparse(method.returns) if method.returns else "None"
    if any("property" in ast.unparse(decorator) for decorator in method.decorator_list):
        return f"{method.name}: {returns}"
    names = [each.partition(":")[0] for each in _parameters(method) if each not in ("self", "cls")]
    if method.name == "__init__":
        return f"{kind.__name__}({', '.join(names)})"
    return f"{method.name}({', '.join(names)}) -> {returns}"


def _signature(function: ast.FunctionDef | ast.ClassDef, name: str) -> str:
    """From the source, where a default is a name and not an object's address."""
    assert isinstance(function, ast.FunctionDef)
    parameters = _parameters(function)
    returns = ast.unparse(function.returns) if function.returns else "None"
    line = f"def {name}({', '.join(parameters)}) -> {returns}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"def {name}(", *(f"    {each}," for each in parameters), f") -> {returns}"])


def _parameters(function: ast.FunctionDef) -> list[str]:
    def one(argument: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")

    given = function.args
    first = [*given.posonlyargs, *given.args]
    listed = list(map(one, first, [None] * (len(first) - len(given.defaults)) + given.defaults))
    if given.vararg or given.kwonlyargs:
        listed.append("*" + (ast.unparse(given.vararg) if given.vararg else ""))
    listed += map(one, given.kwonlyargs, given.kw_defaults)
    return listed + ([f"**{ast.unparse(given.kwarg)}"] if given.kwarg else [])


def _elsewhere(thing: Any) -> str:
    """A link, for a model whose keys another page lists."""
    if inspect.isclass(thing) and thing in results.titles():
        return link("see its keys", f"results.md{anchor(results.title_of(thing))}")
    tables = (table for table, model in job_file.TABLES.items() if model is thing)
    return next((link("see its keys", f"job-file.md{anchor(table)}") for table in tables), "")


def _value(thing: Any) -> str:
    if get_origin(thing) is None:
        return code(repr(thing))
    is_choice = all(isinstance(each, str) for each in get_args(thing))
    return f"one of {code(*get_args(thing))}" if is_choice else "a type, for annotations"
