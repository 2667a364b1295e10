"""Naming an image, as containers-transports(5) does. A bare path is taken for what it holds."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from enclavelab.core.errors import BadInput, nearest
from enclavelab.jobs.images.documents import DIGEST

_ON_DISK = ("oci", "oci-archive", "docker-archive", "dir")
_ELSEWHERE = ("docker", "docker-daemon", "containers-storage")
_ARCHIVES = (".tar", ".tgz", ".tar.gz", ".tar.zst", ".tar.xz", ".tar.bz2", ".oci")
NAME = re.compile(rf"(?a)(\[[0-9a-f:]+\]|\w)[\w.:/-]*(@({DIGEST}))?")


class Reference(NamedTuple):
    transport: str
    """Empty for a bare path."""
    name: str
    """On disk, this picks one of several images, and may be empty."""
    path: Path | None = None

    def __str__(self) -> str:
        name = f"//{self.name}" if self.transport == "docker" else self.name
        return ":".join(str(part) for part in (self.transport, self.path, name) if part)


def parse_reference(text: str, base: Path | None = None) -> Reference:
    base = (base or Path()).absolute()
    transport, colon, rest = text.partition(":")
    if not text or "\0" in text:
        raise BadInput("The image's name is empty or not valid.", "Give one, such as oci:DIR:TAG.")
    if colon and transport in _ON_DISK and rest:
        return _on_disk(transport, rest, base)
    if transport == "containers-storage" and rest:
        return Reference(transport, rest)
    bare = _on_disk("", text, base)
    if transport not in _ELSEWHERE and bare.path and os.path.exists(bare.path):
        return bare
    if not text.startswith(("/", ".")) and re.search(rf"@(?!({DIGEST})$)", text):
        raise BadInput(  # without the text, which may hold a password
            "In an image's name, only a whole digest can follow '@'.",
            "For a registry that needs a password, use 'skopeo login' or 'docker login'.",
        )
    if transport == "docker" and rest.startswith("//") and NAME.fullmatch(rest[2:]):
        return Reference(transport, rest[2:])
    if transport == "docker-daemon" and NAME.fullmatch(rest):
        return Reference(transport, rest)
    if text.startswith(("/", ".", "~")) or (text.endswith(_ARCHIVES) and not colon):
        return bare
    raise BadInput(f"'{text}' is not a file, and does not say where the image is.", _fix(text))


def absolute_reference(reference: str, base: Path) -> str:
    """The same image, named so that the current folder does not matter."""
    return str(parse_reference(reference, base))


def looks_like_image(text: str) -> bool:
    """Rather than like a program."""
    if os.path.isfile(text) and os.access(text, os.X_OK):
        return False
    is_named = text.startswith(tuple(f"{each}:" for each in _ON_DISK + _ELSEWHERE))
    return is_named or text.endswith(_ARCHIVES) or os.path.isfile(f"{text}/oci-layout")


def _on_disk(transport: str, text: str, base: Path) -> Reference:
    """The path ends at the first colon, unless only a longer one exists."""
    parts = os.path.expanduser(text).split(":")
    readings = [
        Reference(transport, ":".join(parts[count:]), base / ":".join(parts[:count]))
        for count in range(1, len(parts) + 1)
    ]
    return next((each for each in readings[::-1] if os.path.exists(str(each.path))), readings[0])


def _fix(text: str) -> str:
    transport, colon, rest = text.partition(":")
    meant = nearest(transport, _ON_DISK + _ELSEWHERE) if colon else None
    if meant and meant not in (transport, "docker") and not rest.startswith("//"):
        return f"Did you mean '{meant}:{rest}'?"
    name = rest.lstrip("/") if rest.startswith("//") or transport in _ELSEWHERE else text
    name = name if NAME.fullmatch(name) else "NAME:TAG"
    tagged = name if ":" in name.rpartition("/")[2] else f"{name}:latest"
    return (
        f"Write docker://{name} for a registry, docker-daemon:{tagged} for Docker's store, or "
        f"containers-storage:{name} for Podman's. Or give the path of an archive or an OCI layout."
    )
