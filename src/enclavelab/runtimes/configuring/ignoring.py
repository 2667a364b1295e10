"""Keeping the keys and data of a configuration's folder out of git, and out of images.

A folder that `configure` made gets an allow-list, so whatever else appears there is ignored. In any
other, the user's own files must stay visible, even app.js. So there each private file is named.
Lines are only ever added to a .gitignore.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.units import first_few
from enclavelab.runtimes.configuring.request import Draft

GITIGNORE = ".gitignore"
_MARK = b"# Written by enclavelab"
_ALLOWING = _MARK + b". Keys and data are kept here, so git sees only the files below."
_NAMING = _MARK + b". These may hold keys or data, so never commit them."
_BUILD_FILES = ("Dockerfile", "Containerfile")


def is_ours(path: str) -> bool:
    """Whether `configure` made this .gitignore, which is then none of the program's data."""
    with suppress(OSError):
        return os.path.isfile(path) and Path(path).read_bytes().startswith(_MARK)
    return False


def gitignore(draft: Draft, directory: Path) -> tuple[bytes, list[str]]:
    """The folder's new .gitignore, or nothing if it needs no change; and notes."""
    path, before = directory / GITIGNORE, b""
    if not draft.private_names:
        return b"", []
    if os.path.lexists(path):
        # git follows no link to a .gitignore.
        if path.is_symlink() or not (path.is_file() and os.access(path, os.R_OK | os.W_OK)):
            raise BadInput(
                f"{path} must keep your keys out of git, but is not a plain, writable file.",
                "Give -o a new folder.",
            )
        before = path.read_bytes()
    lines = before.splitlines()
    if _is_new(directory) or (lines[:1] == [_ALLOWING] and b"*" in lines):
        names = (GITIGNORE, *(file.name for file in draft.files))
        wanted = [_ALLOWING, b"*", *(os.fsencode(f"!/{name}") for name in names)]
    else:
        wanted = [_NAMING, *(os.fsencode(f"/{name}") for name in draft.private_names)]
    if not (missing := [line for line in wanted if line not in lines]):
        return b"", []
    gap = b"\n" * bool(before and not before.endswith(b"\n"))
    did = f"Added lines to {path} that keep" if before else f"{path} keeps"
    text = before + gap + b"".join(line + b"\n" for line in missing)
    return text, [f"{did} keys and data out of git."]


def _is_new(directory: Path) -> bool:
    """Even an empty working directory is about to get the user's own files."""
    if not directory.exists():
        return not directory.resolve().exists()  # as new/.. does
    return not (os.listdir(directory) or directory.samefile("."))


def build_context_notes(draft: Draft, directory: Path) -> Iterator[str]:
    """`COPY . .` in the user's own build would put the keys in the image that the host gets.

    Only a file at the top of the build's context can prevent that, and that folder is not ours.
    """
    here = directory.resolve()
    for top in (here, *here.parents) if draft.holds_secrets else ():
        if build := next(filter(os.path.isfile, (top / name for name in _BUILD_FILES)), None):
            below = here.relative_to(top)
            ignored = _ignored_by_builds(top)
            names = [str(below)] if below.parts else draft.private_names
            if not ignored & set(map(str, (below, *below.parents))) and (
                missing := [name for name in names if name not in ignored]
            ):
                yield (
                    f"{build} could copy your keys into an image. To prevent that, add "
                    f"{first_few(missing, len(missing))} to {top / '.dockerignore'}."
                )
        if os.path.lexists(top / ".git"):
            return


def _ignored_by_builds(top: Path) -> set[str]:
    with suppress(OSError):
        text = (top / ".dockerignore").read_text(errors="replace")
        return {os.path.normpath(line).strip("/") for line in text.split()} - {"."}
    return set()
