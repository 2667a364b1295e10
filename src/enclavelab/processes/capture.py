"""Collecting or filtering a program's output without making it wait, and in bounded memory."""

import os
import re
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from typing import Self

from enclavelab.core.secrets import redact_text
from enclavelab.core.units import KIB

_LINES_SHOWN = 8
_LINE_WIDTH = 240
_TAIL_BYTES = 16 * KIB
_LONGEST_LINE = 4 * KIB
_CLOSE_SECONDS = 2
_TERMINAL_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f-\x9f]")


class _Pipe:
    """To give to a program as `fd`. A thread calls `drain` with the other end."""

    def __init__(self, drain: Callable[[int], None]) -> None:
        reader, self.fd = os.pipe()
        self._open, self._patience = True, _CLOSE_SECONDS
        self._thread = threading.Thread(target=drain, args=(reader,), daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def hand_over(self) -> None:
        """Once the program has the pipe, so that the pipe ends when the program does."""
        if self._open:
            self._open = False
            os.close(self.fd)

    def close(self) -> None:
        """Wait for the last of the output. Call it once the program's tree has ended."""
        self.hand_over()
        self._thread.join(self._patience)
        self._patience = 0


class LineFilter(_Pipe):
    """The lines that `keep` accepts go on to `destination`."""

    def __init__(self, keep: Callable[[str], bool], destination: int) -> None:
        self._keep, self._destination = keep, os.dup(destination)
        super().__init__(self._drain)

    def _drain(self, reader: int) -> None:
        with open(reader, "rb") as lines:
            while line := lines.readline(_LONGEST_LINE):
                if self._keep(line.decode(errors="replace")):
                    with suppress(OSError):
                        os.write(self._destination, line)
        os.close(self._destination)


class Capture(_Pipe):
    """At least the last `limit` bytes are kept.

    It is a pipe, and not a file, because an enclave would encrypt what goes to a file.
    """

    def __init__(self, limit: int = _TAIL_BYTES) -> None:
        self._secrets: frozenset[str] = frozenset()
        self._limit, self._data = limit, bytearray()
        super().__init__(self._drain)

    def hide(self, secrets: Collection[str]) -> None:
        """Have `last_lines` mask these too."""
        self._secrets = frozenset(line.strip() for each in secrets for line in each.splitlines())

    def text(self) -> str:
        return self._data.decode(errors="replace")

    def last_lines(self) -> str:
        """The last few lines, with secrets masked, safe to show on a terminal."""
        lines = self._data[-_TAIL_BYTES:].decode(errors="replace").splitlines()
        plain = (_TERMINAL_CONTROLS.sub("", line).rstrip() for line in lines)
        last = [line for line in plain if line][-_LINES_SHOWN:]
        return "\n".join(_shown(line, self._secrets) for line in last)

    def _drain(self, reader: int) -> None:
        while chunk := os.read(reader, 64 * KIB):
            self._data += chunk
            if len(self._data) > 2 * self._limit:
                del self._data[: -self._limit]
        os.close(reader)


@lru_cache(2 * _LINES_SHOWN)  # a running load's last lines are asked for many times a second
def _shown(line: str, secrets: frozenset[str]) -> str:
    """Masked before it is cut, so that no secret shows in part."""
    reach = 2 * _LINE_WIDTH + max(map(len, secrets), default=0)
    return redact_text(line[:reach], secrets)[:_LINE_WIDTH]
