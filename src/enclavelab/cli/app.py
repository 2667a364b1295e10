"""The entry point: finds the commands, and turns errors into messages and exit statuses.

Every file in this folder but `_parsing.py` is imported for `--help`, so each imports Typer,
Pydantic, Rich and the features inside its functions.
"""

import gc
import os
import signal
import sys
from typing import TYPE_CHECKING, NoReturn

from enclavelab.cli.declaring import all_commands, command_named
from enclavelab.cli.helping import HELP_FLAGS, command_help, overview
from enclavelab.core.errors import EnclavelabError
from enclavelab.core.locales import use_utf8
from enclavelab.core.text import printable

if TYPE_CHECKING:
    from typer import Typer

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
        status = _carry_out(arguments or ["--help"])
        sys.stdout.flush()
    except EnclavelabError as error:
        return _report(error)
    except KeyboardInterrupt:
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


def build_app(name: str = "") -> "Typer":
    """With every command, or with only the one of that name if there is one."""
    from enclavelab.cli._parsing import application

    command = command_named(name)
    return application({name: command} if command else all_commands())


def _carry_out(arguments: list[str]) -> object:
    name, *rest = arguments
    # A shell that wants a word completed gives no arguments, and sets this variable.
    if "_ENCLAVELAB_COMPLETE" in os.environ:
        name = ""
    elif name in HELP_FLAGS and not rest:
        print(overview())
        return 0
    elif len(rest) == 1 and rest[0] in HELP_FLAGS and (command := command_named(name)):
        print(command_help(command))
        return 0
    from enclavelab.cli._parsing import carry_out

    return carry_out(build_app(name), arguments)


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
