"""The values of --key."""

import tomllib
from contextlib import suppress


def spelled(value: object) -> object:
    """Text from a command line as the number, flag or list that it spells, if it spells one."""
    if isinstance(value, str):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {value}")["value"]
    return value
