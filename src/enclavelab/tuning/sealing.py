"""Slow, salted hashes, by which a study notices a change to a value that it does not hold."""

import hashlib
import json
import os
import re
from typing import Any

from enclavelab.core.secrets import is_secret, redact_command, redact_text

_SEAL = re.compile(r"scrypt:([0-9a-f]{32}):[0-9a-f]{32}")
_ALWAYS = ("templates", "manifest", "keys", "defines", "standard input")


def seal(value: object, salt: bytes | None = None) -> str:
    salt = salt or os.urandom(16)
    text = json.dumps(value, sort_keys=True).encode()
    digest = hashlib.scrypt(text, salt=salt, n=2**14, r=8, p=1, dklen=16)
    return f"scrypt:{salt.hex()}:{digest.hex()}"


def is_seal(stored: object) -> bool:
    return isinstance(stored, str) and bool(_SEAL.fullmatch(stored))


def is_seal_of(stored: str, value: object) -> bool:
    return stored == seal(value, bytes.fromhex(stored.split(":")[1]))


def may_hold_secret(name: str, value: Any, known: frozenset[str]) -> bool:
    """Of one entry in a study's header. A table's own entries are judged in their turn."""
    if name in _ALWAYS or (name == "env" and isinstance(value, dict)):
        return bool(value)
    if isinstance(value, list):
        words = list(map(str, value))
        return redact_command(words) != words or any(redact_text(w, known) != w for w in words)
    if isinstance(value, str):
        return is_secret(name, value) or redact_text(value, known) != value
    return isinstance(value, int) and str(value) in known


def sealed(table: dict[str, Any], known: frozenset[str]) -> dict[str, Any]:
    """`table` with a seal in the place of each entry that may hold a secret."""
    return {
        name: seal(value)
        if may_hold_secret(name, value, known)
        else sealed(value, known)
        if isinstance(value, dict)
        else value
        for name, value in table.items()
    }
