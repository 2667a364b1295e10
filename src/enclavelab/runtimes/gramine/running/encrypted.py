"""Encrypted mounts, kept away from the user's files.

Each is moved to a relative URI, and each run has a folder of its own. So one signature serves any
number of runs at once, and the path that an encrypted file embeds is the same in all of them.
"""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from enclavelab.core.cache import cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.shared_folders import is_shared
from enclavelab.core.units import MIB, format_size
from enclavelab.jobs.root import HOST, Root
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.data.extracting import in_image
from enclavelab.runtimes.gramine.data.folders import Tree, as_seen, visit
from enclavelab.runtimes.gramine.data.pf_crypt import (
    THROWAWAY_KEY,
    encrypt_files,
    is_encrypted_file,
)
from enclavelab.runtimes.gramine.keys import is_encrypted
from enclavelab.runtimes.gramine.running.document import Document, get, host_path, put

_KEY_NAME = "throwaway"
_TOP = "encrypted"
_MOST_FILES_CHECKED = 200
MOST_BYTES, MOST_ENTRIES = 64 * MIB, 2_000
"""Of a folder that is taken whole. Every run converts it again."""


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
    root: Root = HOST
    """Where those paths resolve."""


def make_private(document: Document, profile: Profile, cwd: Path) -> list[PrivateMount]:
    """Change the encrypted mounts of `document`, and say what to fill them with."""
    mounts = get(document, "fs.mounts", [])
    points = [Path(mount["path"]) for mount in mounts]
    used, root = set(_used(profile)), profile.root
    ours = list(map(Path, as_seen([str(cache_folder())], root)))
    changed = {Path(os.path.normpath(use.path)) for use in profile.files if use.written}
    private = []
    for number, mount in enumerate(mounts):
        if not is_encrypted(mount):
            continue
        source, point = host_path(in_image(mount["uri"]) or mount["uri"], cwd), points[number]
        below = [other for other in points if point in other.parents]
        needed = tuple(
            path.relative_to(point)
            for path in sorted(used)
            if path.is_relative_to(point) and not any(map(path.is_relative_to, below))
        )
        name = f"{number}/{source.name or 'root'}"
        written = tuple(part for part in needed if point / part in changed)
        hidden = frozenset([*below, *ours])
        is_large = not (is_shared(str(source), root) or _is_small(source, hidden, root))
        private.append(PrivateMount(source, name, needed, written, hidden, is_large, root))
        mount |= {"uri": f"file:{_TOP}/{name}", "key_name": _KEY_NAME}
        put(document, f"fs.insecure__keys.{_KEY_NAME}", THROWAWAY_KEY.hex())
    return private


def notes(mounts: list[PrivateMount]) -> Iterator[str]:
    if places := ", ".join(str(mount.source) for mount in mounts):
        yield f"it ran on an encrypted copy of its files in {places}, which is then discarded"
    for mount in mounts:
        if mount.is_large:
            yield (
                f"{mount.source} holds over {format_size(MOST_BYTES)} or "
                f"{MOST_ENTRIES:,} entries, so the copy has only the recorded files, "
                "their companions, and the subfolders that the job wrote to or listed"
            )


def fill(folder: Path, mounts: list[PrivateMount]) -> None:
    """Convert the files as they are now. The originals are only read."""
    (folder / "key").write_bytes(THROWAWAY_KEY)
    files: dict[str, str] = {}
    folders: dict[str, str] = {}
    for mount in mounts:
        (folder / _TOP / mount.name).parent.mkdir(parents=True, exist_ok=True)
        for path in _content(mount):
            name = mount.name + path.removeprefix(str(mount.source))
            (folders if mount.root.isdir(path) else files)[name] = mount.root.host(path)
    encrypt_files(files, folders, _TOP, "key", str(folder))


def _content(mount: PrivateMount) -> Iterator[str]:
    """All that it holds; or, of a large folder or one such as /tmp, what is the job's."""
    top, whole, root = mount.source, {mount.source}, mount.root
    used, written = ({top / part for part in parts} for parts in (mount.needed, mount.written))
    if mount.is_large:
        used |= set(_companions(set(filter(root.isfile, used - {top})), root)) - mount.hidden
    if mount.is_large or is_shared(str(top), root):
        folders = {each for path in written for each in (path, path.parent) if top in each.parents}
        whole = {each for each in folders if root.isdir(each) and not is_shared(str(each), root)}
    for path in {top, *used, *(each.parent for each in used - {top})}:
        if root.isdir(path) or (root.isfile(path) and root.access(path, os.R_OK)):
            yield str(path)
        elif path in written and root.isfile(path):
            raise BadInput(
                f"The job writes {path}, which you cannot read, so it cannot be encrypted.",
                f"Make it readable, or give --mount {path}=allowed.",
            )
    tops = (folder for folder in whole if whole.isdisjoint(folder.parents))
    yield from (path for path, _ in _readable(tops, mount.hidden, root))


def first_plain_file(document: Document, cwd: Path) -> Path | None:
    """A file in one of the user's own encrypted mounts that Gramine will not be able to open."""
    for mount in filter(is_encrypted, get(document, "fs.mounts", [])):
        source = host_path(mount.get("uri", ""), cwd)
        for path in (source, *_children(source, HOST)[:_MOST_FILES_CHECKED]):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size and not is_encrypted_file(str(path)):
                    return path
    return None


def _used(profile: Profile) -> Iterator[Path]:
    for use in profile.files:
        path = Path(os.path.normpath(use.path))
        yield path
        if use.listed_sizes:
            yield from _children(path, profile.root)


def _children(folder: Path, root: Root) -> list[Path]:
    with suppress(OSError):
        return sorted(folder / name for name in root.listdir(folder))
    return []


def _is_small(top: Path, hidden: Collection[Path], root: Root) -> bool:
    size = 0
    for count, (_, status) in enumerate(_readable([top], hidden, root), 1):
        size += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if count > MOST_ENTRIES or size > MOST_BYTES:
            return False
    return True


def _readable(
    tops: Iterable[Path], hidden: Collection[Path], root: Root
) -> Iterator[tuple[str, os.stat_result]]:
    return visit(map(str, tops), set(map(str, hidden)), Tree(), root, readable=True)


def _companions(files: Collection[Path], root: Root) -> Iterator[Path]:
    """The files that are named after one beside them: shop.db has shop.db-wal and shop.idx."""
    stems = {file.parent / file.stem for file in files}
    for folder in {file.parent for file in files}:
        for path in _children(folder, root):
            longer = folder / path.stem, folder / path.name.rpartition("-")[0]
            is_alike = longer[0] in stems or any(each in files for each in longer)
            if is_alike and root.isfile(path):
                yield path
