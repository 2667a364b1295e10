"""What counts as a secret of a job, beyond what its arguments show."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from enclavelab.core.secret_rules import is_secret_name, may_name_a_key
from enclavelab.core.secrets import secrets_among

_SHORTEST_UNNAMED = 6
_NUMBER = re.compile(r"[-+]?\d{1,12}(?:\.\d{1,12})?(?:e[-+]?\d\d?|[A-Za-z]{1,3})?")
_WORD_PATH_OR_ADDRESS = re.compile(r"[a-z]+|(?=.*(?:/|\.[a-z]\w*$|:\d+$))[\w ./:~,-]+")
_PIECE = re.compile(r"[A-Z]?[a-z]{1,15}\d{0,4}|\d{1,12}|[a-z\d]{1,4}|[A-Z\d]{1,4}")
_UNSPEAKABLE = re.compile(r"[^aeiouy\d]{5}|q[^ul]|[jv][^aeiouy\d]|[^aeiouyn][xz]|[^aeioubdn]j")
_SHORTEST_SPOKEN = 7
"""Shorter pieces are often abbreviations, such as html."""


def variable_secrets(variables: Mapping[str, str], cwd: Path) -> set[str]:
    """A job's `env` is where secrets are kept, so a value counts unless it is plainly none.

    That leaves out a path that exists, and a value so short that it would be met by chance.
    """
    return secrets_among(variables) | {
        value
        for name, value in variables.items()
        if len(value) >= _SHORTEST_UNNAMED and not os.path.exists(cwd / value)
        if is_secret_name(name) or may_name_a_key(name) or not _is_ordinary(value, cwd)
    }


def _is_ordinary(value: str, cwd: Path) -> bool:
    """An address, a number, a lower-case word or a path, with no part that looks random."""
    with suppress(ValueError):
        return bool(ip_address(re.sub(r"^\[(.*)\](:\d+)?$", r"\1", value)))
    if _NUMBER.fullmatch(value):
        return True
    path = cwd / value
    unmade = "/".join(each.name for each in (path, *path.parents) if not os.path.exists(each))
    return bool(_WORD_PATH_OR_ADDRESS.fullmatch(value)) and all(
        _PIECE.fullmatch(piece)
        and (len(piece) < _SHORTEST_SPOKEN or not _UNSPEAKABLE.search(piece.lower()))
        for piece in re.findall(r"[^\W_]+", unmade)
    )
