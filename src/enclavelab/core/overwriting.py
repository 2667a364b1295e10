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
            start = file.read(_START_BYTES)
    except OSError:  # writing explains what is wrong with it
        return False
    return bool(start) and not re.match(_STARTS[flag], start, re.DOTALL)
