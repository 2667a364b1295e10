"""Unpacked images, each in a folder that is named after its digest.

A folder is filled under another name and then renamed, so one that is there is whole. Whoever
uses or fills a folder holds a lock on it, and only a folder that nobody holds is deleted.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from enclavelab.core.cache import cache_folder, make_cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.files import write_text
from enclavelab.jobs.images.documents import Configuration, Refused, parse
from enclavelab.jobs.images.image import Image, describe

_SCRATCH = "scratch-"
_held: dict[Path, int] = {}
"""The images that this process has opened. They stay locked until it ends."""


class Entry(NamedTuple):
    digest: str
    reference: str
    """Where it first came from."""
    size: int
    used: float


def images_folder() -> Path:
    return cache_folder() / "images"


def cached_image(digest: str) -> Image | None:
    """The image of this digest, if it is unpacked."""
    folder = _folder_of(digest)
    if not folder or not os.path.isdir(folder):
        return None
    with locked("folders"):
        try:
            about = json.loads((folder / "about.json").read_bytes())
            configuration = parse(Configuration, (folder / "config.json").read_bytes(), "")
            image = describe(configuration, about["reference"], digest, folder / "root")
            image.root.stat()
        except (FileNotFoundError, ValueError, KeyError, Refused):
            return None
        descriptor = _hold(folder, fcntl.LOCK_SH)
        _release(folder)
        _held[folder] = descriptor
        os.utime(folder)
    return replace(image, name=about.get("name"))


def keep(digest: str, configuration: bytes, fill: Callable[[Path], dict[str, object]]) -> Image:
    """The cached image. If there is none, `fill` makes its tree and says what to note about it."""
    with locked(digest):
        if image := cached_image(digest):
            return image
        folder = images_folder() / digest.replace(":", "-")
        with scratch() as work:
            (new := work / "new").mkdir()
            (new / "about.json").write_text(json.dumps(fill(new / "root")))
            (new / "config.json").write_bytes(configuration)
            with suppress(FileNotFoundError):
                folder.rename(work / "damaged")
            descriptor = _hold(new, fcntl.LOCK_SH)
            _release(folder)
            _held[folder] = descriptor
            new.rename(folder)
        image = cached_image(digest)
        assert image
        return image


def remembered(key: object, load: Callable[[], Image], lasting: Callable[[], bool]) -> Image:
    """The image that `load` gave for this `key`, or gives now.

    `lasting` says whether the key still stands for what was loaded, and always will.
    """
    with locked(_note(key).stem):
        if not (image := recall(key)):
            image = load()
            if lasting():
                remember(key, image)
        return image


def remember(key: object, image: Image) -> None:
    text = json.dumps([image.digest, image.reference, image.name, image.repo_digest])
    with suppress(FileNotFoundError):
        if _note(key).read_text() == text:
            return
    write_text(_note(key), text)


def recall(key: object) -> Image | None:
    with suppress(FileNotFoundError, ValueError):
        digest, reference, name, repo_digest = json.loads(_note(key).read_bytes())
        if image := cached_image(digest):
            return replace(image, reference=reference, name=name, repo_digest=repo_digest)
    return None


def _note(key: object) -> Path:
    return images_folder() / "notes" / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"


def entries() -> list[Entry]:
    """The last to be used comes first."""
    found = []
    for folder in images_folder().glob("sha256-*"):
        about = {}
        with suppress(OSError, ValueError):
            about = json.loads((folder / "about.json").read_bytes())
        with suppress(FileNotFoundError):
            digest, used = folder.name.replace("-", ":"), folder.stat().st_mtime
            found.append(Entry(digest, about.get("reference", ""), about.get("size", 0), used))
    return sorted(found, key=lambda entry: -entry.used)


def remove(digest: str) -> bool:
    """Delete an image, unless another process is using it."""
    folder = _folder_of(digest)
    assert folder
    _release(folder)
    with scratch() as work, locked("folders"), suppress(FileNotFoundError):
        try:
            os.close(_hold(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        folder.rename(work / "old")
    return True


def sweep() -> None:
    """Delete what interrupted processes left, and the notes about images that are gone."""
    with scratch():
        kept = {entry.digest for entry in entries()}
        for note in images_folder().glob("notes/*.json"):
            with suppress(FileNotFoundError, ValueError):
                if json.loads(note.read_bytes())[0] not in kept:
                    note.unlink()


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder beside the images. If this process is killed, the next to ask for one deletes it."""
    with locked("folders"):
        work = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=images_folder()))
        descriptor = _hold(work, fcntl.LOCK_EX)
        for other in images_folder().glob(f"{_SCRATCH}*"):
            with suppress(OSError):
                os.close(_hold(other, fcntl.LOCK_EX | fcntl.LOCK_NB))
                other.rename(work / other.name)
    try:
        for abandoned in list(work.iterdir()):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield work
    finally:
        shutil.rmtree(work, ignore_errors=True)
        os.close(descriptor)


@contextmanager
def locked(name: str) -> Iterator[None]:
    home = images_folder()
    try:
        make_cache_folder(cache_folder())
        home.mkdir(0o700, exist_ok=True)
        if home.stat().st_uid != os.geteuid():
            raise PermissionError(0, "it belongs to another user")
        home.chmod(0o700)
        (home / "notes").mkdir(exist_ok=True)
        lock = (home / "notes" / f"{name.replace(':', '-')}.lock").open("w")
    except OSError as error:
        raise no_room(error) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # a child that was forked meanwhile has it open too


def no_room(error: OSError) -> BadInput:
    return BadInput(
        f"Cannot keep images in {images_folder()}: {error.strerror}.",
        "Set XDG_CACHE_HOME to a folder of your own with enough room. "
        "'enclavelab images --clear' frees what other images take.",
    )


def _folder_of(digest: str) -> Path | None:
    valid = re.fullmatch(r"sha256:[0-9a-f]{64}", digest)
    return images_folder() / digest.replace(":", "-") if valid else None


def _hold(folder: Path, how: int) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def _release(folder: Path) -> None:
    if (descriptor := _held.pop(folder, None)) is not None:
        os.close(descriptor)
