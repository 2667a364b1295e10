"""The variables that choose a program's language, character set and time zone."""

from collections.abc import Mapping

_CATEGORIES = (
    *("ADDRESS", "COLLATE", "CTYPE", "IDENTIFICATION", "MEASUREMENT", "MESSAGES", "MONETARY"),
    *("NAME", "NUMERIC", "PAPER", "TELEPHONE", "TIME"),
)
# Not every LC_*: ssh forwards those, so people keep other things in them.
LOCALE_NAMES = ("LANG", "LANGUAGE", "LC_ALL", *(f"LC_{name}" for name in _CATEGORIES))
LOCALE_VARIABLES = (*LOCALE_NAMES, "TZ", "TZDIR", "LOCPATH", "GCONV_PATH", "NLSPATH")
"""They change what the C library answers, and hold no secret."""


def locale_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in LOCALE_VARIABLES if name in environment}
