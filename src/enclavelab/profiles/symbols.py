"""The functions that an ELF file exports, to suggest one for a misspelt name.

pyelftools takes thirty times as long over a symbol table, and every loaded library is read.
"""

import os
import struct
from typing import BinaryIO

_ELF_64 = b"\x7fELF\x02"
_HEADER = struct.Struct("<40xQ12xH")  # where the section headers are, and how many
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, link
_SYMBOL = struct.Struct("<IBxH16x")  # name, type, section
_DYNAMIC_SYMBOLS = 11
_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC


def exported_functions(path: str) -> set[str]:
    """Empty if the file is gone, or is not ELF."""
    if not os.path.isfile(path):
        return set()
    try:
        with open(path, "rb") as file:
            return _functions(file) if file.read(len(_ELF_64)) == _ELF_64 else set()
    except (OSError, struct.error, ValueError, IndexError, OverflowError):
        return set()


def _functions(file: BinaryIO) -> set[str]:
    def read(offset: int, size: int) -> bytes:
        return os.pread(file.fileno(), min(size, os.fstat(file.fileno()).st_size), offset)

    start, count = _HEADER.unpack(read(0, _HEADER.size))
    sections = list(_SECTION.iter_unpack(read(start, count * _SECTION.size)))
    for kind, offset, size, link in sections:
        if kind == _DYNAMIC_SYMBOLS:
            names = read(*sections[link][1:3])
            return {
                names[name : names.index(0, name)].decode(errors="replace")
                for name, info, section in _SYMBOL.iter_unpack(read(offset, size))
                if section and info & 0xF in _FUNCTION_TYPES
            }
    return set()
