"""The variables that choose a language, character set and time zone, and our own use of UTF-8."""

import io
import os
import sys
from collections.abc import Mapping

_SCREEN = "enclavelab_screen"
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


def use_utf8() -> None:
    """Treat names and arguments as UTF-8 whatever the locale, as job files and profiles do.

    Call it first. Python fixes that encoding as it starts, so this may start it again.
    The environment, which a target inherits, stays as it is, and so does the screen's encoding.
    """
    if sys.getfilesystemencoding() != "utf-8":
        screen = sys.stdout.encoding if sys.stdout else "ascii"
        options = ["-X", "utf8", "-X", f"{_SCREEN}={screen}"]
        os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if _SCREEN in sys._xoptions and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=sys._xoptions[_SCREEN], errors="backslashreplace")
