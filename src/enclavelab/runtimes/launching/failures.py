"""A runtime's known failures, as the key to change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from enclavelab.core.errors import EnclavelabError, JobFailed


@dataclass(frozen=True)
class KnownFailure:
    pattern: str
    """Searched for in the runtime's messages, the last output, and our own account of the end."""
    cause: str
    fix: str
    """Both may name the pattern's groups, as \\1."""


def explain(error: EnclavelabError, log: str, known: Sequence[KnownFailure]) -> EnclavelabError:
    """The first known failure that fits, or else `error`."""
    text = "\n".join((log, error.output, error.cause))
    for failure in known:
        if match := re.search(failure.pattern, text):
            cause, fix = (match.expand(part) for part in (failure.cause, failure.fix))
            return JobFailed(cause, fix, error.output)
    return error
