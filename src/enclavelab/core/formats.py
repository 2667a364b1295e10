"""Refusing a stored file that a later release wrote. docs/formats.md has the promises."""

import re
from collections.abc import Mapping

from enclavelab import __version__
from enclavelab.core.errors import BadInput

_RELEASE = re.compile(r"[0-9][0-9A-Za-z.+!-]{0,39}")


def check_format(source: object, header: Mapping[str, object], newest: int) -> None:
    """Raise BadInput if the `format` in `header` is beyond `newest`. Its `release` is the fix."""
    found = header.get("format")
    if isinstance(found, int) and found > newest:
        raise newer_format(source, found, newest, header.get("release"))


def newer_format(source: object, found: int, newest: int, release: object) -> BadInput:
    return BadInput(
        f"{source} has format {found!s:.20}, "
        f"and enclavelab {__version__} reads up to format {newest}.",
        release_to_get(release),
    )


def release_to_get(release: object) -> str:
    """The fix for a file that names `release` as its writer, or holds anything else there."""
    if isinstance(release, str) and release != __version__ and _RELEASE.fullmatch(release):
        return f"Install enclavelab {release}, which wrote it, or a later release."
    return "Install a newer enclavelab: the release that wrote it, or a later one."
