"""Checking the names that `--ecall` is given, before anything runs."""

from collections.abc import Sequence

from enclavelab import _native
from enclavelab.core.errors import BadInput

_KNOW_THEIR_CALLER = {"dlopen", "dlmopen", "dlsym", "dlvsym"}


def checked_symbols(symbols: Sequence[str]) -> list[str]:
    """Each name once, in order."""
    names = list(dict.fromkeys([symbols] if isinstance(symbols, str) else symbols))
    if len(names) > _native.MAX_ECALLS:
        raise BadInput(
            f"--ecall names {len(names)} symbols, and the limit is {_native.MAX_ECALLS}.",
            "Name only the outermost functions: what they call is counted with them.",
        )
    for name in names:
        _check(name)
    return names


def _check(name: str) -> None:
    if not name or not name.isprintable() or set(name) & set(" ,():"):
        raise BadInput(
            f"--ecall {name!r} is not a symbol's name.",
            "Give one name to each --ecall, as 'nm -D LIBRARY' lists it (mangled, for C++).",
        )
    if len(name.encode()) > _native.MAX_SYMBOL_BYTES:
        raise BadInput(
            f"--ecall '{name[:40]}...' is longer than {_native.MAX_SYMBOL_BYTES:,} bytes.",
            "Name a function that calls it.",
        )
    if "@" in name:
        raise BadInput(
            f"--ecall '{name}' names a version.",
            f"Write '{name.partition('@')[0]}': every version is recorded.",
        )
    if name in _KNOW_THEIR_CALLER:
        raise BadInput(
            f"'{name}' acts on its return address, which recording it would change.",
            "Name a function that calls it.",
        )
