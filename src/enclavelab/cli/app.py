"""The entry point: finds the commands, and turns errors into messages and exit statuses.

Every file in this folder is imported for `--help`, so each imports Pydantic, Rich and the
features inside its functions.
"""

import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import enclavelab
from enclavelab.cli.declaring import with_groups
from enclavelab.core.errors import BadInput, EnclavelabError
from enclavelab.core.locales import use_utf8
from enclavelab.core.text import printable

_INTERRUPTED = 128 + signal.SIGINT
# Imports make many objects and little garbage, and Python's default is 700.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> NoReturn:
    use_utf8()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:])
    gc.freeze()  # or Python searches every module for garbage as it exits
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Carry out a command line and return its exit status."""
    try:
        status = build_app()(arguments or ["--help"], "enclavelab", standalone_mode=False)
        sys.stdout.flush()
    except EnclavelabError as error:
        return _report(error)
    except typer.TyperException as error:
        return _report(_usage_error(error))
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED
    except BrokenPipeError:
        _discard_stdout()
        return 1
    except OSError as error:
        _discard_stdout()
        where = f": {error.filename}" if error.filename else ""
        return _report(EnclavelabError(f"{error.strerror or error}{where}."))
    if status == _INTERRUPTED:
        print("Interrupted.", file=sys.stderr)
    return status if isinstance(status, int) else 0


def build_app() -> typer.Typer:
    app = typer.Typer(
        rich_markup_mode=None,  # Rich would double the time that --help takes
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(help=enclavelab.__doc__)(_common_options)
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        if command := getattr(import_module(f"enclavelab.cli.{path.stem}"), path.stem, None):
            app.command()(with_groups(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"enclavelab {enclavelab.__version__}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Typer attaches options that come before the command to a function."""


def _usage_error(error: typer.TyperException) -> BadInput:
    context = getattr(error, "ctx", None)
    fix = f"See '{context.command_path if context else 'enclavelab'} --help'."
    if context and context.parent and hasattr(error, "possibilities"):
        fix += " A target and its own options go after '--'."
    return BadInput(error.format_message(), fix)


def _report(error: EnclavelabError) -> int:
    print(*_shown(f"enclavelab: {error}"), sep="\n", file=sys.stderr)
    if error.output:
        print("Its last output:", *_shown(error.output), sep="\n  | ", file=sys.stderr)
    return error.exit_status


def _shown(text: str) -> list[str]:
    return [printable(line.expandtabs()) for line in text.splitlines()]


def _discard_stdout() -> None:
    """Keep Python from failing on the same unwritable output again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
