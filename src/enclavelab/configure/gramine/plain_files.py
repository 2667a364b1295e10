"""Plain files on encrypted mounts, which Gramine cannot open, and the commands that mend that."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from enclavelab.configure.gramine.layout import Layout
from enclavelab.configure.gramine.usage import Use

ENCRYPTED_MAGIC = b"GRAFS_PF"
# An encrypted file embeds its path, so it is written in place. A second run of this does nothing.
_CONVERT = 'test ! -e "$2" && mv "$1" "$2" && gramine-sgx-pf-crypt encrypt -w "$0" -i "$2" -o "$1"'


@dataclass(frozen=True)
class PlainFiles:
    left: list[str]
    """Those that the recording made, and that the program will make again."""
    older: list[str]

    def commands(self, key_file: str | None) -> list[list[str]]:
        """Each keeps the original under a new name. Without a key, nothing can be converted."""
        commands = [["mv", "-n", path, _spare_name(path)] for path in self.left]
        if key_file:
            commands += [["sh", "-c", _CONVERT, key_file, p, _spare_name(p)] for p in self.older]
        return commands


def plain_files(layout: Layout, uses: Mapping[str, Use]) -> PlainFiles:
    plain = [p for p, kind in layout.kinds.items() if kind == "encrypted" and _is_plain(p)]
    left = [path for path in plain if uses.get(path, Use()).created]
    return PlainFiles(left, [path for path in plain if path not in left])


def _is_plain(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(ENCRYPTED_MAGIC)) != ENCRYPTED_MAGIC
    return True


def _spare_name(path: str) -> str:
    names = (f"{path}.plain{number or ''}" for number in count())
    return next(name for name in names if not os.path.lexists(name))
