"""Today's parameters and flags, spelt as the lists in released/ spell them."""

import inspect
from collections.abc import Callable

from typer.main import get_command

from enclavelab.cli.app import build_app


def parameters(function: Callable[..., object]) -> list[str]:
    """In order. One with a default ends in '=', and those after '*' are given by name."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # a class that inherits its constructor from a built-in one
        return []
    words = []
    for each in signature.parameters.values():
        if each.kind >= each.VAR_POSITIONAL and "*" not in words:
            words.append("*")
        optional = each.default is not each.empty
        optional |= each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        words.append(each.name + "=" * optional)
    return words


def flags() -> dict[str, list[str]]:
    """For each command. One that takes a value ends in '='."""
    root = get_command(build_app())
    return {
        name: [
            flag + "=" * (not option.is_flag)
            for option in command.params
            for flag in (*option.opts, *option.secondary_opts)
            if flag.startswith("-")
        ]
        for name, command in {"enclavelab": root, **root.commands}.items()
    }
