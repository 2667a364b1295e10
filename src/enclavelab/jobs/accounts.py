"""Who an image's program runs as, by the image's own /etc/passwd and /etc/group."""

from contextlib import suppress
from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.jobs.root import Root

_MOST_BYTES = 16 << 20
_LARGEST_ID = (1 << 31) - 1


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int
    home: str


def account_in(root: Root, user: str) -> Account:
    """`user` is USER[:GROUP], each a name or a number. As in Docker, a number needs no entry."""
    name, _, group = user.partition(":")
    name = name or "0"
    rows = (row for row in _rows(root, "/etc/passwd", 6) if _is_id(row[3]))
    row = next((row for row in rows if name in (row[0], row[2])), None)
    if not (row or _is_id(name)):
        raise _unknown("user", name, "/etc/passwd")
    uid, gid, home = (row[2], row[3], row[5]) if row else (name, "0", "/")
    if group:
        listed = (row[2] for row in _rows(root, "/etc/group", 3) if row[0] == group)
        if not (gid := group if _is_id(group) else next(listed, "")):
            raise _unknown("group", group, "/etc/group")
    return Account(int(uid), int(gid), home or "/")


def _rows(root: Root, path: str, fields: int) -> list[list[str]]:
    lines: list[str] = []
    with suppress(OSError), root.open(path) as file:
        lines = file.read(_MOST_BYTES).replace(b"\0", b"").decode(errors="replace").splitlines()
    rows = (line.split(":") for line in lines)
    return [row for row in rows if len(row) >= fields and _is_id(row[2])]


def _is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= 10 and int(text) <= _LARGEST_ID


def _unknown(kind: str, name: str, path: str) -> BadInput:
    return BadInput(
        f"The image runs as the {kind} {name!r}, which its {path} does not list.",
        "Add it there, or give the image's USER as numbers.",
    )
