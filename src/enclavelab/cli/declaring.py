"""Declaring a command's parameters: singly, or in groups that several commands share."""

from collections.abc import Callable
from dataclasses import Field, field, fields, is_dataclass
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
    "--if-busy": "profiles.recording.again:IfBusy",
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


def option(usage: str, text: str = "", default: object = None, **more: Any) -> Any:
    """The default of a command's parameter, or of a group's field.

    `usage` is its flags and then the name of its value, if any: '--output -o FILE'. A `default`
    of `...` makes it required.
    """
    flags = usage.split()
    metavar = None if flags[-1].startswith("-") else flags.pop()
    default = False if metavar is None and default is None else default
    offer = _lister(flags[0])
    info = typer.Option(default, *flags, metavar=metavar, help=text, autocompletion=offer, **more)
    return field(default=default, metadata={"typer": info})


def argument(name: str, text: str, default: object = None) -> Any:
    info = typer.Argument(default, metavar=name, help=text, autocompletion=_lister(name))
    return field(default=default, metadata={"typer": info})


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

    def add(name: str, hint: object, declared: Field[Any]) -> None:
        info = declared.metadata["typer"]
        flat[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=info, annotation=hint)

    for name, parameter in own.items():
        hint = parameter.annotation
        kind, left_out = get_args(hint) if get_origin(hint) is Annotated else (hint, ())
        if not is_dataclass(kind):
            add(name, hint, parameter.default)
            continue
        taken = [each for each in fields(kind) if each.name not in left_out]
        groups[name] = kind, [each.name for each in taken]
        for each in taken:
            if each.name not in own:
                add(each.name, each.type, each)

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
