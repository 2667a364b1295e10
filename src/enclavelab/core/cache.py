"""Builds, kept for as long as what they were made from has the same content."""

import fcntl
import hashlib
import json
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import write_text

_INPUTS = "inputs.json"
"""Written last, so a folder without it is an interrupted build."""
# Another process may still be running from a build that no longer fits.
_KEEP_STALE_SECONDS = 24 * 3600


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(home) if os.path.isabs(home) else Path.home() / ".cache") / "enclavelab"


def make_cache_folder(folder: Path) -> None:
    """Make a folder below `cache_folder`, which only its owner may enter. Raises OSError."""
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)


def cached(kind: str, recipe: object, make: Callable[[Path], Iterable[Path | str]]) -> Path:
    """The folder that `make` filled for this recipe, now or earlier. It is never moved.

    `recipe` is anything that JSON can hold, such as a configuration and the runtime's version.
    `make` returns the files and folders that it read; once their content changes it is run again.
    """
    text = json.dumps(recipe, sort_keys=True, default=str)
    try:
        home = cache_folder() / kind / hashlib.sha256(_salt() + text.encode()).hexdigest()[:32]
        make_cache_folder(home)
        lock = (home / "lock").open("w")
    except OSError as error:
        raise BadInput(
            f"Cannot keep builds in {cache_folder()}: {error.strerror}.",
            "Set XDG_CACHE_HOME to a folder that you can write to.",
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return _find(home) or _build(home, make)


def cached_file(kind: str, name: str, text: str) -> Path:
    """A file of this name that holds `text`."""

    def make(folder: Path) -> list[Path]:
        (folder / "out").mkdir()
        write_text(folder / "out" / name, text)
        return [folder / "out" / name]  # some servers rewrite their configuration

    return cached(kind, [name, text], make) / "out" / name


def _salt() -> bytes:
    """A build's path shows in results, and must not let a password in its recipe be guessed."""
    make_cache_folder(cache_folder())
    with open(os.open(cache_folder() / "salt", os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not (salt := file.read()):
            file.write(salt := os.urandom(16))
        return salt


def content_digest(path: Path | str) -> str:
    """Of a file, or of all the files under a folder. Their names count, and their times do not."""
    digest = hashlib.sha256()
    for name in _files(os.fspath(path)):
        digest.update(os.fsencode(name) + b"\0")
        with suppress(OSError):
            if stat.S_ISREG(os.stat(name).st_mode):
                with open(name, "rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _files(path: str) -> Iterator[str]:
    yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if Path(folder, name) != cache_folder())
        yield from (os.path.join(folder, name) for name in sorted(names))


def _find(home: Path) -> Path | None:
    for folder in home.glob("build-*"):
        try:
            inputs = json.loads((folder / _INPUTS).read_bytes())
        except (OSError, ValueError):
            shutil.rmtree(folder, ignore_errors=True)
            continue
        if all(content_digest(path) == digest for path, digest in inputs.items()):
            os.utime(folder)
            return folder
        if time.time() - folder.stat().st_mtime > _KEEP_STALE_SECONDS:
            (folder / _INPUTS).unlink()
            shutil.rmtree(folder, ignore_errors=True)
    return None


def _build(home: Path, make: Callable[[Path], Iterable[Path | str]]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="build-", dir=home))
    try:
        inputs = {os.fspath(path): content_digest(path) for path in make(folder)}
        write_text(folder / _INPUTS, json.dumps(inputs))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder
