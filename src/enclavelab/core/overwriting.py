"""An output replaces only an earlier output of its kind, so that a slip loses nothing."""

import re
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import is_stream

# How the file of each flag begins.
_STARTS = {
    "--json": rb'\{\s*"format": ?\d+,\s*"kind":',
    "--html": rb'<!doctype html>.*<meta name="generator" content="enclavelab">',
    "--csv": rb"(?:\xef\xbb\xbf)?name,workload,size,form,on,basis,",
    "--analysis-csv": rb"(?:\xef\xbb\xbf)?table,case,on,basis,",
    "--trace": rb'\{"displayTimeUnit":"ns","otherData":\{"basis":',
}
_START_BYTES = 256
# Folded stacks have no heading, so their lines are looked at: each ends in [an event] and a count.
_FOLDED = rb"(?:[^\n]+\] \d+\n)+"
_FOLDED_BYTES = 1 << 20


def check_replaceable(flag: str, path: Path | str) -> None:
    """Refuse a file that holds anything but what `flag` writes."""
    if would_lose(flag, path):
        raise BadInput(
            f"{flag} would overwrite {path}, which it did not write.",
            "Name another file, or remove that one.",
        )


def would_lose(flag: str, path: Path | str) -> bool:
    try:
        if path == "-" or is_stream(Path(path)):
            return False
        with open(path, "rb") as file:
            is_folded = flag == "--folded"
            start = file.read(_FOLDED_BYTES if is_folded else _START_BYTES)
    except OSError:  # writing explains what is wrong with it
        return False
    if is_folded and start:
        lines = start[: start.rfind(b"\n") + 1] if len(start) == _FOLDED_BYTES else start
        return not re.fullmatch(_FOLDED, lines)
    return bool(start) and not re.match(_STARTS[flag], start, re.DOTALL)
