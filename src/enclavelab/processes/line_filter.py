"""Reading a program's output on its way to where it was going."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from enclavelab.core.units import KIB

_LONGEST_LINE = 4 * KIB
_CLOSE_SECONDS = 2


class Sieve:
    """A pipe to give to a program as `fd`. The lines that `keep` accepts go to `destination`."""

    def __init__(self, keep: Callable[[str], bool], destination: int) -> None:
        reader, self.fd = os.pipe()
        self._open = True
        arguments = (reader, os.dup(destination), keep)
        self._thread = threading.Thread(target=_sift, args=arguments, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hand_over()
        self._thread.join(_CLOSE_SECONDS)

    def hand_over(self) -> None:
        """Once the program has the pipe, so that the sieve ends when the program does."""
        if self._open:
            self._open = False
            os.close(self.fd)


def _sift(reader: int, destination: int, keep: Callable[[str], bool]) -> None:
    with open(reader, "rb") as lines:
        while line := lines.readline(_LONGEST_LINE):
            if keep(line.decode(errors="replace")):
                with suppress(OSError):
                    os.write(destination, line)
    os.close(destination)
