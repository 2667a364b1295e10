"""Keeping a job's secrets out of its study.

A seal is a slow, salted hash, by which a study notices a change to a value that it does not hold.

The database has a seal in the place of each `env` table, template, manifest, key, define and
command with a secret. Neither it nor the study's JSON, page or CSV holds the output of a run, and
commands and errors have their secrets masked. A password in the database's URL is never shown or
stored.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.secret_rules import FILE_KINDS, is_secret
from enclavelab.core.secrets import redact_command, redact_prose, redact_text, secrets_among
from enclavelab.jobs import Job
from enclavelab.jobs.fields import Value, as_text
from enclavelab.results.study import Study
from enclavelab.tuning.search.space import Space

_SEAL = re.compile(r"scrypt:([0-9a-f]{32}):[0-9a-f]{32}")
_ALWAYS = ("templates", "manifest", "keys", "defines", "standard input")


def job_secrets(job: Job, *options: Mapping[str, Value]) -> frozenset[str]:
    """Its own, and those among keys or defines."""
    texts = ({name: as_text(value) for name, value in each.items()} for each in options)
    return frozenset(job.secrets().union(*map(secrets_among, texts)))


def refuse_secret_values(space: Space) -> None:
    """A result could not say which of them won."""
    for each in space.dimensions:
        texts = [f"{each.name}={value}" for value in each.values if isinstance(value, str)]
        if len({redact_command([text])[0] for text in texts}) < len(texts):
            raise BadInput(
                f"The values of '{each.name}' differ only in a secret, which no study may hold.",
                "Give it one value, or another name if it is no secret.",
            )


def shareable(study: Study, known: frozenset[str]) -> Study:
    """Made anew, which masks what was added to it, and with no `known` secret in an error."""

    def cleaned(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: cleaned(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [cleaned(each) for each in value]
        return redact_prose(value, known) if name == "error" and isinstance(value, str) else value

    return Study(**cleaned(study.model_dump(exclude={"settings"})), settings=study.settings)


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
        if "/" in name and value in FILE_KINDS:  # a mount
            return False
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
