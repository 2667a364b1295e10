"""Encrypted mounts, kept away from the user's files.

Each is moved to a relative URI, and each run has a folder of its own. So one signature serves any
number of runs at once, and the path that an encrypted file embeds is the same in all of them.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from enclavelab.backends.gramine.document import Document, get, host_path, put
from enclavelab.backends.real import find_tool, run_tool
from enclavelab.configure.gramine.plain_files import ENCRYPTED_MAGIC
from enclavelab.profiles import Profile

_KEY_NAME = "throwaway"
_KEY = bytes(range(16))  # No secret: the plain files are on the same disk.
_MOST_FILES_CHECKED = 200


@dataclass(frozen=True)
class PrivateMount:
    source: Path
    name: str
    """Relative to the run's folder."""
    needed: tuple[Path, ...]
    """What the recording used below it."""


def make_private(document: Document, profile: Profile, cwd: Path) -> list[PrivateMount]:
    """Change the encrypted mounts of `document`, and say what to fill them with."""
    mounts = get(document, "fs.mounts", [])
    points = [Path(mount["path"]) for mount in mounts]
    used = set(_used(profile))
    private = []
    for number, mount in enumerate(mounts):
        if mount.get("type") != "encrypted":
            continue
        source, point = host_path(mount["uri"], cwd), points[number]
        below = [other for other in points if point in other.parents]
        needed = (
            path.relative_to(point)
            for path in sorted(used)
            if path.is_relative_to(point) and not any(map(path.is_relative_to, below))
        )
        name = f"encrypted/{number}/{source.name or 'root'}"
        private.append(PrivateMount(source, name, tuple(needed)))
        mount |= {"uri": f"file:{name}", "key_name": _KEY_NAME}
        put(document, f"fs.insecure__keys.{_KEY_NAME}", _KEY.hex())
    return private


def fill(folder: Path, mounts: list[PrivateMount]) -> None:
    """Convert the files as they are now. The originals are only read."""
    (folder / "key").write_bytes(_KEY)
    for mount in mounts:
        for part in (Path(), *mount.needed):
            source, copy = mount.source / part, Path(mount.name, part)
            if source.is_dir():
                (folder / copy).mkdir(parents=True, exist_ok=True)
            elif source.parent.is_dir():
                (folder / copy).parent.mkdir(parents=True, exist_ok=True)
            if source.is_file() and not (folder / copy).exists():
                instead = f"--mount {mount.source}=allowed"
                tool = find_tool(
                    "gramine-sgx-pf-crypt", f"Install it to encrypt {source}, or give {instead}."
                )
                command: list[str | Path] = [tool, "encrypt", "-w", "key", "-i", source, "-o", copy]
                run_tool(
                    command, folder, fix=f"Check that {source} can be read, or give {instead}."
                )


def first_plain_file(document: Document, cwd: Path) -> Path | None:
    """A file in one of the user's own encrypted mounts that Gramine will not be able to open."""
    for mount in get(document, "fs.mounts", []):
        if mount.get("type") == "encrypted":
            source = host_path(mount.get("uri", ""), cwd)
            for path in (source, *_children(source)[:_MOST_FILES_CHECKED]):
                with suppress(OSError):
                    if path.is_file() and _start(path) not in (b"", ENCRYPTED_MAGIC):
                        return path
    return None


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(ENCRYPTED_MAGIC))


def _used(profile: Profile) -> Iterator[Path]:
    for use in profile.files:
        path = Path(os.path.normpath(use.path))
        yield path
        if use.listed_sizes:
            yield from _children(path)


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []
