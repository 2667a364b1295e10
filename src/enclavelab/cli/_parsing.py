"""Gives the commands to Typer, which parses a command line and completes one in a shell."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import wraps
from importlib import import_module
from inspect import Parameter, Signature, signature, unwrap
from typing import Annotated, Any, get_args, get_origin

import typer
from typer.core import TyperCommand, TyperGroup

import enclavelab
from enclavelab.cli.declaring import VALUES, Command, Declared, kind_of, parameters
from enclavelab.cli.helping import FIRST_OPTIONS, HELP_FLAGS, command_help, overview, summary
from enclavelab.core.errors import BadInput


class _Overview(TyperGroup):
    def get_help(self, ctx: object) -> str:
        return overview()


class _Command(TyperCommand):
    def get_help(self, ctx: object) -> str:
        assert self.callback
        return command_help(unwrap(self.callback))


def application(commands: Mapping[str, Command]) -> typer.Typer:
    app = typer.Typer(
        cls=_Overview,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": list(HELP_FLAGS)},
    )
    app.callback()(_common_options)
    for command in commands.values():
        app.command(cls=_Command, short_help=summary(command))(with_groups(command))
    return app


def carry_out(app: typer.Typer, arguments: list[str]) -> object:
    """What the command returns, or the status with which Typer ended it."""
    try:
        return app(arguments, "enclavelab", standalone_mode=False)
    except typer.TyperException as error:
        raise _usage_error(error) from error
    except typer.Abort as error:
        raise KeyboardInterrupt from error


def with_groups(command: Command) -> Command:
    """`command` as Typer takes it: a parameter whose type is a dataclass becomes its fields."""
    own, flat = signature(command).parameters, parameters(command)

    @wraps(command)
    def call(**given: Any) -> None:
        made = {}
        for name, parameter in own.items():
            kind, taken = kind_of(parameter.annotation)
            if is_dataclass(kind) and callable(kind):
                made[name] = kind(**{each.name: given[each.name] for each in taken})
        command(**{name: (given | made)[name] for name in own})

    listed = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=_info(declared), annotation=declared.hint)
        for name, declared in flat.items()
    ]
    call.__signature__ = Signature(listed)  # type: ignore[attr-defined]
    call.__annotations__ = {name: declared.hint for name, declared in flat.items()}
    return call


def _info(declared: Declared) -> Any:
    flags, value = declared.flags, declared.value
    keywords: dict[str, Any] = {"metavar": value, "help": declared.text, **declared.more}
    keywords["autocompletion"] = _lister(flags[0] if flags else value or "")
    if flags:
        return typer.Option(declared.default, *flags, **keywords)
    return typer.Argument(declared.default, **keywords)


def _lister(name: str) -> Callable[[], list[str]] | None:
    def values() -> list[str]:
        module, _, attribute = VALUES[name].partition(":")
        found: Any = getattr(import_module(f"enclavelab.{module}"), attribute)
        if get_origin(found):
            return list(get_args(found))
        return list(found() if callable(found) else found)

    return values if name in VALUES else None


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"enclavelab {enclavelab.__version__}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help=FIRST_OPTIONS["--version"]
        ),
    ] = False,
) -> None:
    """Typer attaches options that come before the command to a function."""


def _usage_error(error: typer.TyperException) -> BadInput:
    context = getattr(error, "ctx", None)
    fix = f"See '{context.command_path if context else 'enclavelab'} --help'."
    if context and context.parent and hasattr(error, "possibilities"):
        fix += " A target and its own options go after '--'."
    return BadInput(error.format_message(), fix)
