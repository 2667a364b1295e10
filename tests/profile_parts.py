"""Taking a profile of one block apart, and putting it together with right checksums."""

import io
import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import zstandard

from enclavelab._native import PROFILE_MAGIC


@dataclass
class Parts:
    format: int
    events: int
    shapes: bytes
    times: bytes
    summary: Any

    @classmethod
    def of(cls, path: Path) -> Self:
        file = io.BytesIO(path.read_bytes().removeprefix(PROFILE_MAGIC))

        def number() -> int:
            return int.from_bytes(file.read(4), "little")

        def frame() -> bytes:
            return zstandard.decompress(file.read(number()))

        return cls(number(), number(), frame(), frame(), json.loads(frame()))

    def joined(self) -> bytes:
        head = PROFILE_MAGIC + struct.pack("<II", self.format, self.events)
        head += _frame(self.shapes) + _frame(self.times)
        summary = _frame(json.dumps(self.summary).encode())
        return head + summary + struct.pack("<Q", len(head)) + PROFILE_MAGIC


def _frame(content: bytes) -> bytes:
    packed = zstandard.compress(content)
    return struct.pack("<I", len(packed)) + packed
