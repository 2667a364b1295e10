"""Names and values that a manifest has no way to spell."""

import os
import re

from enclavelab.core.errors import BadInput
from enclavelab.profiles import Run

_NOT_UTF8 = "is not UTF-8"
_LOST = "\ufffd"
"""What a profile has in place of such bytes."""


def fault(text: str) -> str | None:
    """Why no manifest can hold it."""
    if re.search("[\ud800-\udfff]", text):
        return _NOT_UTF8
    # gramine-manifest writes these escapes in lower case, and the loader reads only capitals.
    if found := re.search("[\0\x0b\x0e\x0f\x1a-\x1f\x7f]|'''", text):
        return f"holds {found[0]!r}, which Gramine's parser refuses"
    return None


def unnameable_file(path: str) -> BadInput:
    shown = os.fsencode(path).decode(errors="backslashreplace")
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in shown)
    return BadInput(
        f"A manifest cannot name {shown}, because that name {fault(path) or _NOT_UTF8}.",
        "Rename it. Or give a folder above it --mount FOLDER=encrypted, whose files need no entry.",
    )


def refuse_garbled_path(path: str) -> None:
    """A name may truly hold U+FFFD, and then the file is there."""
    if fault(path):
        raise unnameable_file(path)
    if _LOST in path and not os.path.lexists(path):
        raise unnameable_file(_original(path))


def refuse_garbled_command(run: Run) -> None:
    refuse_garbled_path(run.cwd)
    refuse_garbled_path(run.executable)
    for position, word in enumerate(run.command):
        if _LOST in word and not run.command_is_utf8:
            raise BadInput(
                f"A manifest cannot hold argument {position} of the command, which is not UTF-8.",
                "Record with UTF-8 text in its place. With --insecure argv you can then give "
                "the real one at the start.",
            )


def _original(path: str) -> str:
    """The file on this machine that a profile's path stands for, if there is one."""
    folder, name = os.path.split(path)
    folder = _original(folder) if _LOST in folder else folder
    names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    same = (each for each in names if os.fsencode(each).decode(errors="replace") == name)
    return os.path.join(folder, next(same, name))
