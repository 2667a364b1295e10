"""Puts the files of this folder in their places on the host. Stop the program, then run it there.

It changes nothing if the host has encrypted data that the packed copy does not descend from. It
needs only Python 3.8. `enclavelab pack` copies it into the folder, as install.py.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from typing import Any

INDEX = "contents.json"
_FIRST_NODE_BYTES = 4096
_UNFINISHED = ".installing"
"""While files are being replaced, this one holds the checksum of the index that lists them."""


def below(top: str) -> list[str]:
    """Each path after the folder that holds it. No link is followed."""
    return sorted(os.path.join(at, n) for at, inner, names in os.walk(top) for n in inner + names)


def state(top: str) -> str:
    """It changes whenever the program changes the encrypted files below `top`.

    Gramine rewrites a file's first node with each change, so the rest need not be read. Times are
    left out, because copying may change them.
    """
    digest = hashlib.sha256()
    for path in below(top):
        digest.update(os.fsencode(path[len(top) :]) + b"\0")
        if os.path.isfile(path):
            with open(path, "rb") as file:
                digest.update(b"%d\0" % os.path.getsize(path) + file.read(_FIRST_NODE_BYTES))
    return digest.hexdigest()


def checksum(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _refuse_newer(index: dict[str, Any], unfinished: str, ours: str) -> None:
    data, copy = index["data"], index["copy"]
    if not (data and os.path.exists(data)) or state(data) in index["states"]:
        return
    if not os.path.exists(unfinished):
        sys.exit(
            f"The data in {copy} has changes that the packed copy lacks, so nothing was changed.\n"
            "Stop the program. On the machine where you packed, bring the data back with\n"
            f"  {index['fetch']}\n"
            "Then run configure --force and its steps again. To give up this host's data instead, "
            "move that folder away."
        )
    with open(unfinished, encoding="ascii") as file:
        if file.read() != ours:
            sys.exit(
                f"An earlier installation stopped halfway, so the data in {copy} is incomplete. "
                "Do not bring it back.\nRun that installation again, or move that folder away."
            )


def _is_in_place(path: str, entry: dict[str, Any]) -> bool:
    if entry.get("keep") and os.path.lexists(path):
        return True
    if "link" in entry:
        return os.path.islink(path) and os.readlink(path) == entry["link"]
    if "source" in entry:
        return os.path.isfile(path) and checksum(path) == entry["sha256"]
    return os.path.isdir(path)


def _stage(entry: dict[str, Any], packed: str, staged: str) -> None:
    if "link" in entry:
        os.symlink(entry["link"], staged)
    elif "source" in entry:
        shutil.copyfile(os.path.join(packed, entry["source"]), staged)
        if checksum(staged) != entry["sha256"]:
            sys.exit(f"{entry['source']} is damaged, so nothing was changed. Send {packed} again.")
        os.chmod(staged, entry["mode"])
        # 'enclavelab encrypt' goes by these times, once the data has been brought back.
        os.utime(staged, ns=(entry["time_ns"], entry["time_ns"]))


def install(packed: str) -> str:
    """Files that are already right are not touched. Returns the folder that it installed in."""
    with open(os.path.join(packed, INDEX), encoding="ascii") as file:
        index = json.load(file)
    home: str = index["home"]
    entries = {os.path.join(home, name): entry for name, entry in index["entries"].items()}
    unfinished, ours = os.path.join(home, _UNFINISHED), checksum(os.path.join(packed, INDEX))
    _refuse_newer(index, unfinished, ours)
    os.makedirs(home, exist_ok=True)
    with ExitStack() as stack:
        # The data may be on a disk of its own, and no file can be renamed from one to another.
        copy = index["copy"] if os.path.isdir(index["copy"]) else home
        beside, within = (
            stack.enter_context(tempfile.TemporaryDirectory(prefix=".installing-", dir=top))
            for top in (home, copy)
        )
        wanted = {
            path: f"{within if path.startswith(copy + os.sep) else beside}/{number}"
            for number, (path, entry) in enumerate(entries.items())
            if not _is_in_place(path, entry)
        }
        for path, staged in wanted.items():
            _stage(entries[path], packed, staged)
        _refuse_newer(index, unfinished, ours)  # A program that still runs may have written.
        with open(unfinished, "w", encoding="ascii") as file:
            file.write(ours)
        for path in reversed(below(index["data"]) if index["data"] else []):
            if path not in entries or os.path.isdir(path) == ("source" in entries[path]):
                (os.rmdir if os.path.isdir(path) else os.unlink)(path)
        for path, staged in wanted.items():
            if os.path.lexists(staged):
                os.replace(staged, path)
            else:
                os.mkdir(path)
                os.chmod(path, entries[path]["mode"])
    os.unlink(unfinished)
    return home


if __name__ == "__main__":
    try:
        print(f"Installed in {install(os.path.dirname(os.path.abspath(__file__)))}.")
    except OSError as error:
        sys.exit(f"Cannot install: {error}. Put that right, and run this again.")
