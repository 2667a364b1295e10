"""What counts as a secret of a job, beyond what its arguments show."""

import os
from collections.abc import Mapping

from enclavelab.core.secrets import secrets_among

_SHORTEST_UNNAMED = 6


def variable_secrets(variables: Mapping[str, str]) -> set[str]:
    """A job's `env` is where secrets are kept, so a value counts whatever its name.

    That leaves out a path that exists, and a value so short that it would be met by chance.
    """
    return secrets_among(variables) | {
        value
        for value in variables.values()
        if len(value) >= _SHORTEST_UNNAMED and not (os.path.isabs(value) and os.path.exists(value))
    }
