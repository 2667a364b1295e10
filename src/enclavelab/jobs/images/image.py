"""An unpacked image, and what its configuration says about running it."""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from enclavelab.jobs.images.documents import Configuration


@dataclass(frozen=True)
class Image:
    reference: str
    """In skopeo's spelling, with any path absolute."""
    digest: str
    """Of its configuration, which names every layer's content. Docker calls it the image's ID."""
    root: Path
    """Its files, which nobody may change. Links here must not be followed as the host would."""
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict, repr=False, hash=False)
    workdir: str = "/"
    user: str = ""
    ports: tuple[int, ...] = ()
    """The TCP ports that it exposes."""
    volumes: tuple[str, ...] = ()
    stop_signal: str = ""
    name: str | None = None
    """What a container engine calls it, if that is known."""
    repo_digest: str | None = None
    """For an image from a registry, the digest that can follow its name and an '@'."""


def describe(configuration: Configuration, reference: str, digest: str, root: Path) -> Image:
    run = configuration.config
    exposed = (re.fullmatch(r"([0-9]{1,5})(/tcp)?", port) for port in run.ExposedPorts)
    variables = (each.partition("=") for each in run.Env)
    return Image(
        reference,
        digest,
        root,
        entrypoint=() if run.Entrypoint == [""] else tuple(run.Entrypoint),
        command=tuple(run.Cmd),
        env={name: value for name, equals, value in variables if name and equals},
        workdir=_absolute(run.WorkingDir),
        user=run.User,
        ports=tuple(
            sorted({int(port[1]) for port in exposed if port and 0 < int(port[1]) < 2**16})
        ),
        volumes=tuple(sorted(map(_absolute, run.Volumes))),
        stop_signal=run.StopSignal,
    )


def _absolute(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
