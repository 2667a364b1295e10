"""What an image gives a job's target: its volumes, environment, program and port."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.jobs.accounts import account_in
from enclavelab.jobs.images import Image, open_image
from enclavelab.jobs.root import ImageRoot, Root, Volume

_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_VOLUME_FORM = "Write it like ./data:/data, or ./data:/data:ro to keep it read-only."
# Docker's and Podman's options that change nothing here: SELinux labels, which a process of the
# user's own does not need, caching on macOS, filling a named volume, ownership and private mounts.
_IDLE_OPTIONS = (
    "z",
    "Z",
    "cached",
    "delegated",
    "consistent",
    "nocopy",
    "U",
    "private",
    "rprivate",
)
_OPTIONS = {"ro", "rw", *_IDLE_OPTIONS}


@dataclass(frozen=True)
class Opened:
    """The images that a job and its copies have opened, so that a tag means one image throughout.

    Jobs are equal whatever it holds.
    """

    _images: dict[str, "Image"] = field(default_factory=dict, compare=False, repr=False)

    def __reduce__(self) -> tuple[type["Opened"], tuple[()]]:
        return Opened, ()  # another machine has its own cache

    def __getitem__(self, reference: str) -> "Image":
        if reference not in self._images:
            self._images[reference] = open_image(reference)
        return self._images[reference]


def checked_volume(text: str) -> str:
    """As a job file's validator, it raises ValueError."""
    source, target, options = _parts(text)
    if unknown := sorted(options - _OPTIONS):
        raise ValueError(
            f"'{unknown[0]}' is no option that a volume can have here.\n{_VOLUME_FORM}"
        )
    if {"ro", "rw"} <= options:
        raise ValueError(f"'{text}' has both ro and rw.\nKeep one of them.")
    if not (source and target.startswith(("/", "{"))):
        raise ValueError(f"'{text}' is not SOURCE:/PATH.\n{_VOLUME_FORM}")
    if not os.path.normpath(target).strip("/"):
        raise ValueError(f"'{text}' would hide the whole image.\n{_VOLUME_FORM}")
    return text


def volume(text: str, folder: Path) -> Volume:
    """SOURCE:TARGET[:OPTIONS], where a relative source starts from `folder`."""
    source, target, options = _parts(text)
    source = os.path.abspath(folder / os.path.expanduser(source))
    return Volume(
        source=source, target=os.path.normpath(f"/{target.lstrip('/')}"), read_only="ro" in options
    )


def _parts(text: str) -> tuple[str, str, set[str]]:
    """A source may hold a colon. A target starts with a slash or a brace, and options do not."""
    rest, _, last = text.rpartition(":")
    if ":" not in rest or last.startswith(("/", "{")):
        return rest, last, set()
    source, _, target = rest.rpartition(":")
    return source, target, set(last.split(","))


def check_sources(volumes: Sequence[Volume]) -> None:
    for each in volumes:
        if not os.path.exists(each.source):
            raise BadInput(
                f"There is no {each.source} to put at {each.target} in the image.",
                "Create it, or correct the volume. Its source is a path, never a volume's name.",
            )


def image_environment(image: "Image") -> dict[str, str]:
    """With what a container engine adds where the image is silent."""
    home = account_in(ImageRoot(image.root), image.user).home
    return {"PATH": _USUAL_PATH, "HOME": home, **image.env}


def with_entrypoint(image: "Image", program: str | None) -> "Image":
    """As in Docker, the image's command goes with the entry point that it was meant for."""
    if program is None:
        return image
    return replace(image, entrypoint=(program,) if program else (), command=())


def image_command(image: "Image", given: list[str]) -> list[str]:
    """The job's words take the place of the image's command, and follow its entry point."""
    if words := [*image.entrypoint, *(given or image.command)]:
        return words
    raise BadInput(
        "The image names no program to run.",
        "End the command line with '-- COMMAND', or set 'command' under [target].",
    )


def find_in(root: Root, name: str, cwd: Path, search_path: str) -> Path:
    if found := root.which(name, search_path, cwd):
        return Path(found)
    if "/" in name and root.isfile(cwd / name):
        raise BadInput(
            f"{name} is not executable in the image.", "Correct that, or put its interpreter first."
        )
    where = "" if "/" in name else f"The image's PATH is {search_path}. "
    raise BadInput(
        f"Command not found in the image: {name}.",
        f"{where}Name a program that it has, or bring one in with --volume.",
    )


def exposed_port(image: "Image") -> int:
    """The server's, for a job that has a load and names no port."""
    if len(image.ports) == 1:
        return image.ports[0]
    listed = f"ports {', '.join(map(str, image.ports))}" if image.ports else "no TCP port"
    raise BadInput(
        f"A load needs the server's port, and the image exposes {listed}.",
        "Add --port N, or 'port' under [target].",
    )
