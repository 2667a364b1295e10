"""Encrypted mounts, kept away from the user's files.

Each is moved to a relative URI, and each run has a folder of its own. So one signature serves any
number of runs at once, and the path that an encrypted file embeds is the same in all of them.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from enclavelab.core.cache import cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_size
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.data.folders import is_shared
from enclavelab.runtimes.gramine.data.pf_crypt import ENCRYPTED_MAGIC, THROWAWAY_KEY, encrypt_files
from enclavelab.runtimes.gramine.running import selection
from enclavelab.runtimes.gramine.running.document import Document, get, host_path, put

_KEY_NAME = "throwaway"
_TOP = "encrypted"
_MOST_FILES_CHECKED = 200


@dataclass(frozen=True)
class PrivateMount:
    source: Path
    name: str
    """Relative to the run's folder of encrypted files."""
    needed: tuple[Path, ...]
    """What the recording used below it."""
    written: tuple[Path, ...]
    """The part of that which it wrote."""
    hidden: frozenset[Path]
    """The mounts below it, and the cache."""
    is_large: bool


def make_private(document: Document, profile: Profile, cwd: Path) -> list[PrivateMount]:
    """Change the encrypted mounts of `document`, and say what to fill them with."""
    mounts = get(document, "fs.mounts", [])
    points = [Path(mount["path"]) for mount in mounts]
    used = set(_used(profile))
    changed = {Path(os.path.normpath(use.path)) for use in profile.files if use.written}
    private = []
    for number, mount in enumerate(mounts):
        if mount.get("type") != "encrypted":
            continue
        source, point = host_path(mount["uri"], cwd), points[number]
        below = [other for other in points if point in other.parents]
        needed = tuple(
            path.relative_to(point)
            for path in sorted(used)
            if path.is_relative_to(point) and not any(map(path.is_relative_to, below))
        )
        name = f"{number}/{source.name or 'root'}"
        written = tuple(part for part in needed if point / part in changed)
        hidden = frozenset([*below, cache_folder()])
        is_large = not (is_shared(str(source)) or selection.is_small(source, hidden))
        private.append(PrivateMount(source, name, needed, written, hidden, is_large))
        mount |= {"uri": f"file:{_TOP}/{name}", "key_name": _KEY_NAME}
        put(document, f"fs.insecure__keys.{_KEY_NAME}", THROWAWAY_KEY.hex())
    return private


def notes(mounts: list[PrivateMount]) -> Iterator[str]:
    if places := ", ".join(str(mount.source) for mount in mounts):
        yield f"it ran on an encrypted copy of its files in {places}, which is then discarded"
    for mount in mounts:
        if mount.is_large:
            yield (
                f"{mount.source} holds over {format_size(selection.MOST_BYTES)} or "
                f"{selection.MOST_ENTRIES:,} entries, so the copy has only the recorded files, "
                "their companions, and the subfolders that the job wrote to or listed"
            )


def fill(folder: Path, mounts: list[PrivateMount]) -> None:
    """Convert the files as they are now. The originals are only read."""
    (folder / "key").write_bytes(THROWAWAY_KEY)
    files, modes = {}, {}
    for mount in mounts:
        (folder / _TOP / mount.name).parent.mkdir(parents=True, exist_ok=True)
        for path, status in _content(mount):
            name = mount.name + str(path).removeprefix(str(mount.source))
            if stat.S_ISDIR(status.st_mode):
                (folder / _TOP / name).mkdir(parents=True, exist_ok=True)
            else:
                (folder / _TOP / name).parent.mkdir(parents=True, exist_ok=True)
                files[name] = path
            # Gramine opens an encrypted file for writing even to read it.
            modes[name] = stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IWUSR
    encrypt_files(files, _TOP, "key", folder)
    for name, mode in modes.items():
        (folder / _TOP / name).chmod(mode)


def _content(mount: PrivateMount) -> Iterator[selection.Entry]:
    """All that it holds; or, of a large folder or one such as /tmp, what is the job's."""
    top, whole = mount.source, {mount.source}
    used, written = ({top / part for part in parts} for parts in (mount.needed, mount.written))
    if mount.is_large:
        used |= set(selection.companions(set(filter(os.path.isfile, used - {top})))) - mount.hidden
    if mount.is_large or is_shared(str(top)):
        folders = {each for path in written for each in (path, path.parent) if top in each.parents}
        whole = {each for each in folders if os.path.isdir(each) and not is_shared(str(each))}
    for path in {top, *used, *(each.parent for each in used - {top})}:
        if os.path.isdir(path) or (os.path.isfile(path) and os.access(path, os.R_OK)):
            yield path, path.stat()
        elif path in written and os.path.isfile(path):
            raise BadInput(
                f"The job writes {path}, which you cannot read, so it cannot be encrypted.",
                f"Make it readable, or give --mount {path}=allowed.",
            )
    tops = (folder for folder in whole if whole.isdisjoint(folder.parents))
    yield from selection.everything(tops, mount.hidden)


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
