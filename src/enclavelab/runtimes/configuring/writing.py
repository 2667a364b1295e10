"""Putting a configuration's files in a directory: all of them, or none."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import atomic_write, cannot_write
from enclavelab.results.configuration import ConfigurationFile


def check_directory(directory: Path) -> None:
    """Fail now, before a job is recorded, if nothing can be written there."""
    nearest = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not os.path.isdir(nearest):
        raise BadInput(f"{nearest} is not a folder.", "Give -o a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise BadInput(f"Cannot write in {nearest}: permission denied.", "Choose another folder.")


def check_free(path: Path, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise BadInput(f"{path} exists.", "Add --force to overwrite it, or choose another -o.")


def write_files(
    files: Sequence[ConfigurationFile], private: Mapping[str, bytes], directory: Path, force: bool
) -> None:
    check_directory(directory)
    contents = {file.name: file.text.encode(errors="backslashreplace") for file in files}
    contents |= private
    paths = [directory / name for name in contents]
    fresh = [path for path in paths if not os.path.lexists(path)]
    for path in paths:
        check_free(path, force)
    folders = {folder for path in paths for folder in path.parents if not os.path.lexists(folder)}
    try:
        # No file gets its name until every one has been written.
        with ExitStack() as stack:
            for path, name in zip(paths, contents, strict=True):
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                except OSError as error:
                    raise cannot_write(path, error) from error
                output = stack.enter_context(atomic_write(path, private=name in private))
                output.write(contents[name])
                output.flush()
    except BaseException:
        for path in fresh:
            with suppress(OSError):
                path.unlink()
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise
