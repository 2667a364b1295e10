"""Treating names and arguments as UTF-8 whatever the locale, as job files and profiles do."""

import io
import os
import sys

_SCREEN = "enclavelab_screen"


def use_utf8() -> None:
    """Call it first. Python fixes that encoding as it starts, so this may start it again.

    The environment, which a target inherits, stays as it is, and so does the screen's encoding.
    """
    if sys.getfilesystemencoding() != "utf-8":
        screen = sys.stdout.encoding if sys.stdout else "ascii"
        options = ["-X", "utf8", "-X", f"{_SCREEN}={screen}"]
        os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if _SCREEN in sys._xoptions and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=sys._xoptions[_SCREEN], errors="backslashreplace")
