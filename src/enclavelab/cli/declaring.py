"""Declaring a command: the question that it answers, and its parameters, singly or in groups.

A group is a dataclass that several commands share. Its `HEADING` stands above its options in
`--help`.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import Field, field, fields, is_dataclass
from enum import StrEnum
from importlib import import_module
from inspect import signature
from typing import Annotated, Any, NamedTuple, get_args, get_origin

Command = Callable[..., None]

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


class Question(StrEnum):
    """In the order in which a user comes to them."""

    RUN = "Will it run?"
    COST = "How much slower, and where in my code?"
    CHOICE = "Which technology, which settings, how many machines?"
    DEPLOYMENT = "What do I deploy?"
    LOAD = "Does it hold under load? What is best?"
    HARDWARE = "What does my hardware cost?"
    RESEARCH = "Research"
    OTHER = "Results and files"


class Place(NamedTuple):
    """Where `--help` lists a command."""

    order: tuple[int, int]
    question: str


class Declared(NamedTuple):
    """An option, or with no flags an argument."""

    flags: tuple[str, ...]
    value: str | None
    """What the help calls its value, if it takes one."""
    text: str
    default: object
    heading: str
    more: Mapping[str, Any]
    """Further keywords for Typer."""
    hint: Any = None

    @property
    def term(self) -> str:
        """Such as '-o, --output FILE'."""
        flags = ", ".join(sorted(self.flags, key=lambda flag: flag.startswith("--")))
        return " ".join(filter(None, [flags, self.value]))

    @property
    def meaning(self) -> str:
        """Its text, with any default that the text leaves out."""
        default = self.more.get("show_default", self.default)
        if default is ...:
            return f"{self.text} Required." if self.flags else self.text
        if default is None or default is False or "default" in self.text.lower():
            return self.text
        return f"{self.text} Default: {str(default).removesuffix('.0')}."


def answers(question: Question, rank: int = 1) -> Callable[[Command], Command]:
    """Lists a command under `question`, after those of a lower `rank`."""

    def placed(command: Command) -> Command:
        vars(command)["place"] = Place((list(Question).index(question), rank), question.value)
        return command

    return placed


def place_of(command: Command) -> Place:
    """A command that names no question comes last."""
    place: Place = vars(command).get("place", Place((len(Question), 0), Question.OTHER.value))
    return place


def all_commands() -> dict[str, Command]:
    names = sorted(name.removesuffix(".py") for name in os.listdir(os.path.dirname(__file__)))
    return {name: command for name in names if (command := command_named(name))}


def command_named(name: str) -> Command | None:
    """The function of that name in the file of that name. No other command is imported."""
    path = os.path.join(os.path.dirname(__file__), f"{name}.py")
    if not (name.isidentifier() and name[0].islower() and os.path.isfile(path)):
        return None
    return getattr(import_module(f"{__package__}.{name}"), name, None)


def option(
    usage: str, text: str = "", default: object = None, heading: str = "", **more: Any
) -> Any:
    """The default of a command's parameter, or of a group's field.

    `usage` is its flags and then the name of its value, if any: '--output -o FILE'. A `default`
    of `...` makes it required.
    """
    flags = usage.split()
    value = None if flags[-1].startswith("-") else flags.pop()
    default = False if value is None and default is None else default
    declared = Declared(tuple(flags), value, text, default, heading, more)
    return field(default=default, metadata={"declared": declared})


def argument(name: str, text: str, default: object = None) -> Any:
    return field(default=default, metadata={"declared": Declared((), name, text, default, "", {})})


def without(*names: str) -> frozenset[str]:
    """In a group's annotation: the fields that this command does not take."""
    return frozenset(names)


def kind_of(hint: Any) -> tuple[Any, list[Field[Any]]]:
    """A parameter's type and, if that is a group, the fields of it that the command takes."""
    kind, left_out = get_args(hint) if get_origin(hint) is Annotated else (hint, ())
    every = fields(kind) if is_dataclass(kind) else ()
    return kind, [each for each in every if each.name not in left_out]


def parameters(command: Command) -> dict[str, Declared]:
    """All its options and arguments, with each group's fields in the group's place.

    The command's own parameter of a field's name replaces that field, and keeps its heading.
    """
    own = signature(command).parameters
    flat = {}
    for name, parameter in own.items():
        kind, taken = kind_of(parameter.annotation)
        if not taken and name not in flat:
            flat[name] = parameter.default.metadata["declared"]._replace(hint=kind)
        for each in taken:
            source = own[each.name].default if each.name in own else each
            hint = own[each.name].annotation if each.name in own else each.type
            declared = source.metadata["declared"]
            heading = declared.heading or _heading(kind, each.name)
            flat[each.name] = declared._replace(hint=hint, heading=heading)
    return flat


def _heading(group: type, name: str) -> str:
    """That of the class which first declared the field."""
    first = next(each for each in group.__mro__[::-1] if name in vars(each))
    return getattr(first, "HEADING", "")
