"""Writing a file whole or not at all, and reading TOML."""

import errno
import os
import secrets
import shutil
import stat
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from enclavelab.core.errors import BadInput

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DEEPEST_TOML = 32


@contextmanager
def atomic_write(path: Path | str, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a seekable file that appears at `path` only if the block ends without an error.

    The file has no name until then, so not even `kill -9` leaves a part of it behind. A device
    or pipe at `path` is written to, never replaced, and a symbolic link is followed. A `private`
    file can be read by its owner alone, from the moment that it exists.
    """
    path = Path(path)
    with _explained(path):
        file = _open_unnamed(path, private)
    try:
        try:
            yield file
        except OSError as error:
            if error.errno not in _DISK_FULL:
                raise
            raise cannot_write(path, error) from error
        with _explained(path):
            file.flush()
            _publish(file, path, private)
    finally:
        with suppress(OSError):  # closing flushes again, and would hide the first error
            file.close()


@contextmanager
def scratch_path() -> Iterator[Path]:
    """The path of a file that has no name, and so is gone however this process ends."""
    with tempfile.TemporaryFile() as file:
        yield Path(f"/dev/fd/{file.fileno()}")


def write_text(path: Path | str, text: str, *, private: bool = False) -> None:
    """Write `text` as UTF-8, whole or not at all. Only its owner can read a `private` file."""
    with atomic_write(path, private=private) as file:
        file.write(text.encode(errors="backslashreplace"))


def blank(path: Path | str) -> None:
    """Leave an empty file that only its owner can read, and that make takes to be out of date."""
    write_text(path, "", private=True)
    os.utime(path, (0, 0))


def check_writable(path: Path | str) -> None:
    """Fail now, before long work, if `atomic_write(path)` is bound to."""
    path = Path(path)
    with _explained(path), _open_unnamed(path) as file:
        os.write(file.fileno(), b"\0")


def cannot_write(path: Path | str, error: OSError) -> BadInput:
    """Explain why writing `path` raised `error`."""
    folder = Path(path).parent
    if error.errno == errno.EFBIG:
        reason, fix = "it is over the file size limit", "Raise the limit (ulimit -f)."
    elif error.errno in _DISK_FULL:
        reason, fix = "the disk is full", "Free some space, or write to another disk."
    elif error.errno in (errno.ENOENT, errno.ENOTDIR):
        reason, fix = f"there is no folder {folder}", "Create it, or choose another path."
    elif error.errno == errno.EISDIR:
        reason, fix = "it is a folder", "Give the name of a file."
    elif error.errno in (errno.EACCES, errno.EPERM):
        reason, fix = "permission denied", "Choose a path that you can write to."
    else:
        reason, fix = (error.strerror or str(error)).lower(), "Choose another path."
    return BadInput(f"Cannot write {path}: {reason}.", fix)


def read_text(path: Path | str, what: str, newline: str | None = None) -> str:
    """The text of a `what` file. A byte order mark and any style of line ending are accepted."""
    try:
        with open(path, encoding="utf-8-sig", newline=newline) as file:
            return file.read()
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise BadInput(f"Cannot read {path}: {reason}.", "Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{path} is not UTF-8 text (at line {line}).", f"Give a {what} file saved as UTF-8."
        ) from error


def read_toml(path: Path | str) -> dict[str, Any]:
    """The table in a TOML file."""
    try:
        table = tomllib.loads(read_text(path, "TOML"))
        _check_bounds(table, 0)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"{path} is not valid TOML: {error}.",
            'Correct that line. Text needs straight quotes, as in key = "value".',
        ) from error
    except RecursionError as error:
        raise BadInput(
            f"{path} is nested too deeply.", f"Keep within {_DEEPEST_TOML} levels."
        ) from error
    except ValueError as error:
        raise BadInput(
            f"{path} has a whole number of more than 64 bits.", "Give a smaller one."
        ) from error
    return table


def _check_bounds(value: object, depth: int) -> None:
    """Raise what tomllib does further out, so that nothing read is too much to walk or print."""
    if depth > _DEEPEST_TOML:
        raise RecursionError
    if isinstance(value, int) and value.bit_length() > 64:
        raise ValueError
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _check_bounds(inner, depth + 1)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(path, error) from error


def is_stream(path: Path) -> bool:
    """Whether `path` is something like /dev/stdout, which must not be renamed over."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return not stat.S_ISREG(mode) or path.as_posix().startswith(("/dev/std", "/dev/fd/"))


def _open_unnamed(path: Path, private: bool = False) -> BinaryIO:
    if is_stream(path):
        return tempfile.TemporaryFile()
    folder = Path(os.path.realpath(path)).parent
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, _mode(private)), "w+b")
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        return tempfile.TemporaryFile(dir=folder)  # NFS, for one, has no O_TMPFILE


def _mode(private: bool) -> int:
    return 0o600 if private else 0o666


def _publish(file: BinaryIO, path: Path, private: bool) -> None:
    if is_stream(path):
        _copy(file, path, private)
        return
    path = Path(os.path.realpath(path))
    os.fsync(file.fileno())
    # link() cannot replace a file, so the finished file gets a passing name first.
    finished = path.with_name(f".enclavelab-{secrets.token_hex(6)}")
    try:
        try:
            # Only with a directory descriptor does Python call linkat(), which follows the link.
            os.link(f"/proc/self/fd/{file.fileno()}", finished, src_dir_fd=file.fileno())
        except OSError:
            _copy(file, finished, private)
        if not private:
            with suppress(FileNotFoundError):
                shutil.copymode(path, finished)
        finished.replace(path)
    finally:
        finished.unlink(missing_ok=True)


def _copy(file: BinaryIO, path: Path, private: bool) -> None:
    file.seek(0)
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    with open(os.open(path, flags, _mode(private)), "ab") as destination:
        shutil.copyfileobj(file, destination)


def under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it, going by their text alone."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")
