"""Collecting a program's output without ever making it wait, and in bounded memory."""

import os
import re
import threading
from collections.abc import Collection
from functools import lru_cache
from typing import Self

from enclavelab.core.secrets import redact_text
from enclavelab.core.units import KIB

_LINES_SHOWN = 8
_LINE_WIDTH = 240
_TAIL_BYTES = 16 * KIB
_CLOSE_SECONDS = 2
_TERMINAL_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f-\x9f]")


class Capture:
    """A pipe to give to a program as `fd`. At least its last `limit` bytes are kept.

    It is a pipe, and not a file, because an enclave would encrypt what goes to a file.
    """

    def __init__(self, limit: int = _TAIL_BYTES) -> None:
        reader, self.fd = os.pipe()
        self._secrets: frozenset[str] = frozenset()
        self._open = True
        self._limit = limit
        self._data = bytearray()
        self._thread = threading.Thread(target=self._drain, args=(reader,), daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Wait for the last of the output. Call it once the program's tree has ended."""
        if self._open:
            self._open = False
            os.close(self.fd)
            self._thread.join(_CLOSE_SECONDS)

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
