"""Watching a target's standard output on its way to a capture that has its errors too."""

import os
from collections.abc import Callable
from contextlib import suppress

from enclavelab.core.units import KIB
from enclavelab.processes.capture import Capture


class Tee(Capture):
    """It keeps nothing: each piece goes to `watch`, and on to `destination`."""

    def __init__(self, watch: Callable[[bytes], None], destination: int) -> None:
        self._watch, self._destination = watch, os.dup(destination)
        super().__init__()

    def _drain(self, reader: int) -> None:
        while chunk := os.read(reader, 64 * KIB):
            self._watch(chunk)
            with suppress(OSError):
                os.write(self._destination, chunk)
        os.close(reader)
        os.close(self._destination)
