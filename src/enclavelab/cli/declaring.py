"""Declaring a command's parameters: singly, or in groups that several commands share."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from importlib import import_module
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args, get_origin

import typer

# The values that a shell offers. Where none fits, it offers file names.
# By a flag, or an argument's name in the help: a module, and its Literal, collection or function.
# They are named as text so that nothing is imported until Tab is pressed.
VALUES = {
    "--base": "platforms.files:platform_names",
    "--boundary": "research.chip.simulating:BOUNDARIES",
    "--calling": "platforms.catalog:Calling",
    "--design": "research.chip.designs:DESIGNS",
    "--form": "research.suite.workload:Form",
    "--format": "report.reporting:FORMATS",
    "--insecure": "runtimes.configuring.request:INSECURE",
    "--on": "measure.backends.registry:backend_names",
    "--only": "measure.calibration.microbenchmarks:GROUPS",
    "--paper": "research.suite.papers:paper_names",
    "--platform": "platforms.files:platform_names",
    "--role": "tuning.cluster.interface:ROLES",
    "--runtime": "platforms.catalog:Runtime",
    "--size": "research.suite.workload:ALL_SIZES",
    "--space": "jobs.spaces:ready_space_names",
    "--strategy": "tuning.strategies.registry:strategy_names",
    "--workload": "research.chip.simulating:WORKLOAD_NAMES",
    "RUNTIME": "runtimes.registry:runtime_names",
    "[SCHEMA]": "report.schemas:schema_names",
    "[WORKLOAD]...": "research.suite.selection:all_workloads",
}


def option(usage: str, text: str = "", **more: Any) -> Any:
    """`usage` is its flags and then the name of its value, if any: '--output -o FILE'."""
    flags = usage.split()
    metavar = None if flags[-1].startswith("-") else flags.pop()
    offer = _lister(flags[0])
    return typer.Option(*flags, metavar=metavar, help=text, autocompletion=offer, **more)


def argument(name: str, text: str) -> Any:
    return typer.Argument(metavar=name, help=text, autocompletion=_lister(name))


def without(*names: str) -> frozenset[str]:
    """In a group's annotation: the fields that this command does not take."""
    return frozenset(names)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer takes it: a parameter whose type is a dataclass becomes its fields.

    The command's own parameter of a field's name declares that field in the group's place.
    """
    own = signature(command).parameters
    flat: dict[str, Parameter] = {}
    groups: dict[str, tuple[Any, list[str]]] = {}
    for name, parameter in own.items():
        hint = parameter.annotation
        kind, left_out = get_args(hint) if get_origin(hint) is Annotated else (hint, ())
        if not is_dataclass(kind):
            flat[name] = parameter.replace(kind=Parameter.KEYWORD_ONLY)
            continue
        taken = [field for field in fields(kind) if field.name not in left_out]
        groups[name] = kind, [field.name for field in taken]
        for field in (field for field in taken if field.name not in own):
            flat[field.name] = Parameter(
                field.name, Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
            )

    @wraps(command)
    def call(**given: Any) -> None:
        made = {
            name: kind(**{n: given[n] for n in names}) for name, (kind, names) in groups.items()
        }
        command(**{name: (given | made)[name] for name in own})

    call.__signature__ = Signature(list(flat.values()))  # type: ignore[attr-defined]
    call.__annotations__ = {name: parameter.annotation for name, parameter in flat.items()}
    return call


def _lister(name: str) -> Callable[[], list[str]] | None:
    def values() -> list[str]:
        module, _, attribute = VALUES[name].partition(":")
        found: Any = getattr(import_module(f"enclavelab.{module}"), attribute)
        if get_origin(found):
            return list(get_args(found))
        return list(found() if callable(found) else found)

    return values if name in VALUES else None
