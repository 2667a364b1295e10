"""Where a command writes its result: checked before anything runs, and written after."""

import os
import re
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.results import Document

# How the file of each flag begins.
_STARTS = {
    "--json": re.compile(rb'\{\s*"format": \d+,\s*"kind": '),
    "--html": re.compile(rb'<!doctype html>.*<meta name="generator" content="enclavelab">', re.S),
}
_START_BYTES = 256


class Outputs:
    """The --json and --html of a command, and any `others` of its options that name an output."""

    def __init__(self, json: str | None, html: str | None, **others: str | None) -> None:
        self._json, self._html = json, html
        paths = {"json": json, "html": html, **others}
        self.given = {
            f"--{name.replace('_', '-')}": path for name, path in paths.items() if path is not None
        }

    @property
    def takes_stdout(self) -> bool:
        """Whether standard output must hold nothing else."""
        return "-" in self.given.values()

    def check(self, *kept: str | None, what: str = "file") -> None:
        """Refuse an output that cannot be written, or that names one of the `kept` files."""
        from enclavelab.core.files import check_writable

        for (one, path), (other, second) in combinations(self.given.items(), 2):
            if os.path.realpath(path) == os.path.realpath(second):
                raise BadInput(
                    f"{one} and {other} both write to {path}.", "Give each a file of its own."
                )
        real = {os.path.realpath(path) for path in kept if path}
        for flag, path in self.given.items():
            if path != "-":
                if os.path.realpath(path) in real:
                    raise _overwriting(flag, what, path)
                check_writable(path)
        if self._html is not None:
            from enclavelab.report.reporting import prepare_page

            prepare_page()

    def check_words(self, platform: str | None, *words: str | None) -> None:
        """As `check`, keeping a platform's file and any that the `words` of a job name.

        What the same flag wrote earlier is not kept, so that a command can be repeated.
        """
        from enclavelab.platforms import platform_names

        named = (None if platform in platform_names() else platform, *words)
        real = {os.path.realpath(word) for word in named if word}
        for flag, path in self.given.items():
            if os.path.realpath(path) in real and _would_lose(flag, path):
                raise _overwriting(flag, "input", path)
        self.check()

    def write(self, document: "Document") -> None:
        from enclavelab.report import write_report
        from enclavelab.results import write_result

        if self._json is not None:
            write_result(document, self._json)
        if self._html is not None:
            write_report(document, self._html)


def _would_lose(flag: str, path: str) -> bool:
    from enclavelab.core.files import is_stream

    try:
        if path == "-" or is_stream(Path(path)):
            return False
        with open(path, "rb") as file:
            start = file.read(_START_BYTES)
    except OSError:  # `check` explains one that cannot be written
        return False
    return bool(start) and not (flag in _STARTS and _STARTS[flag].match(start))


def _overwriting(flag: str, what: str, path: str) -> BadInput:
    return BadInput(f"{flag} would overwrite the {what} {path}.", "Name another file.")
