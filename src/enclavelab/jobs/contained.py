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
    source, target, _ = _parts(text)
    if not (source and target.startswith(("/", "{"))):
        raise ValueError(f"'{text}' is not SOURCE:/PATH.\n{_VOLUME_FORM}")
    if not os.path.normpath(target).strip("/"):
        raise ValueError(f"'{text}' would hide the whole image.\n{_VOLUME_FORM}")
    return text


def volume(text: str, folder: Path) -> Volume:
    """SOURCE:TARGET[:ro], where a relative source starts from `folder`."""
    source, target, read_only = _parts(text)
    source = os.path.abspath(folder / os.path.expanduser(source))
    return Volume(
        source=source, target=os.path.normpath(f"/{target.lstrip('/')}"), read_only=read_only
    )


def _parts(text: str) -> tuple[str, str, bool]:
    rest, _, mode = text.rpartition(":")
    source, _, target = (rest if mode in ("ro", "rw") else text).rpartition(":")
    return source, target, mode == "ro"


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
