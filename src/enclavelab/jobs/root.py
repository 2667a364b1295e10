"""The root that a program's paths resolve in: the host, or an image with its volumes."""

import errno
import fnmatch
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, BinaryIO

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from enclavelab.core.errors import BadInput
from enclavelab.core.files import under

if TYPE_CHECKING:
    from enclavelab.jobs.images import Image

AnyPath = str | os.PathLike[str]

_MOST_LINKS = 40
"""As in Linux."""
_NOWHERE = f"{os.devnull}/nowhere"
"""A path that cannot exist."""


def _storable(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise BadInput(f"The path {text!a} is not UTF-8, so no profile can hold it.", "Rename it.")
    return text


_Path = Annotated[str, AfterValidator(_storable)]


class Volume(BaseModel):
    """A file or folder of the host's, which a program in an image sees at `target`."""

    model_config = ConfigDict(frozen=True)

    source: _Path
    """The absolute path on the host."""
    target: _Path
    """The absolute path in the image."""
    read_only: bool = False
    """Whether the program may only read it."""

    def __str__(self) -> str:
        """As --volume takes it."""
        return f"{self.source}:{self.target}" + ":ro" * self.read_only


class ImageUse(BaseModel):
    """The image that a job ran in, as a profile or a result keeps it."""

    model_config = ConfigDict(frozen=True)

    reference: _Path
    """The image's name as `--image` takes it, from any folder."""
    digest: Annotated[str, Field(pattern=r"^[a-z0-9]+:[0-9a-f]+$")]
    """The hash that identifies the image's content."""
    volumes: tuple[Volume, ...] = ()
    """The host's files and folders that were brought into it."""

    @property
    def title(self) -> str:
        """With the start of its digest, as container tools show it."""
        return f"{self.reference} ({self.digest.rpartition(':')[2][:12]})"

    def options(self) -> list[str]:
        """What gives another command the same image and volumes."""
        volumes = (word for volume in self.volumes for word in ("--volume", str(volume)))
        return ["--image", self.reference, *volumes]

    @cached_property
    def root(self) -> "Root":
        """The image is not opened until a file of it is asked for."""
        return ImageRoot(self._tree, self.volumes)

    def is_cached(self) -> bool:
        from enclavelab.jobs.images import cached_image

        return cached_image(self.digest) is not None

    def opened(self) -> "Image":
        """This very image, whatever its reference means by now. It may be fetched again."""
        from enclavelab.jobs.images import cached_image, open_image

        try:
            return cached_image(self.digest) or open_image(self.reference, digest=self.digest)
        except BadInput as error:
            raise BadInput(
                f"This needs the files of the image {self.title}, which is not in the cache and "
                f"cannot be fetched again. {error.cause}",
                "Give any copy of that image to a command as --image, which caches it. Or record "
                "the job again.",
            ) from error

    def require_unchanged(self) -> None:
        """Refuse an archive or layout that was rebuilt, since the cache would give the old build.

        One that is gone contradicts nothing. No registry or container engine is asked.
        """
        from enclavelab.jobs.images import open_image
        from enclavelab.jobs.images.references import parse_reference

        path = parse_reference(self.reference).path
        if path and os.path.exists(path) and open_image(self.reference).digest != self.digest:
            raise BadInput(
                f"{path} has changed since the job was recorded, and is now another image.",
                "Run configure again with --force, on the job or on a new profile of it. Or put "
                "the earlier image back.",
            )

    def _tree(self) -> AnyPath:
        return str(self.opened().root)


class AbsentImage(ImageUse):
    """For work that can do without an image's files. It has none, and nothing is fetched."""

    def _tree(self) -> AnyPath:
        return _NOWHERE


class Root:
    """The host's. Every method takes paths as the program names them, and acts like its namesake
    in `os` or `os.path`."""

    is_image = False
    volumes: Sequence[Volume] = ()

    def host(self, path: AnyPath, *, follow: bool = True) -> str:
        """Where this process finds the file. Without `follow`, a link at the end is itself meant.

        Never join a name to the answer, nor walk below it: ask again with the whole path.
        """
        return os.fspath(path)

    def realpath(self, path: AnyPath) -> str:
        return os.path.realpath(path)

    def stat(self, path: AnyPath, *, follow: bool = True) -> os.stat_result:
        return os.stat(self.host(path, follow=follow), follow_symlinks=follow)

    def _mode(self, path: AnyPath, *, follow: bool = True) -> int:
        try:
            return self.stat(path, follow=follow).st_mode
        except (OSError, ValueError):
            return 0

    def exists(self, path: AnyPath) -> bool:
        return bool(self._mode(path))

    def lexists(self, path: AnyPath) -> bool:
        return bool(self._mode(path, follow=False))

    def isfile(self, path: AnyPath) -> bool:
        return stat.S_ISREG(self._mode(path))

    def isdir(self, path: AnyPath) -> bool:
        return stat.S_ISDIR(self._mode(path))

    def islink(self, path: AnyPath) -> bool:
        return stat.S_ISLNK(self._mode(path, follow=False))

    def readlink(self, path: AnyPath) -> str:
        return os.readlink(self.host(path, follow=False))

    def getsize(self, path: AnyPath) -> int:
        return self.stat(path).st_size

    def access(self, path: AnyPath, mode: int) -> bool:
        return self.exists(path) and os.access(self.host(path), mode)

    def open(self, path: AnyPath) -> BinaryIO:
        """A regular file, for reading. A pipe or a device could block, so it raises OSError."""
        if not stat.S_ISREG(self.stat(path).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
        return open(self.host(path), "rb")

    def listdir(self, path: AnyPath) -> list[str]:
        return os.listdir(self.host(path))

    def walk(self, top: AnyPath) -> Iterator[tuple[str, list[str], list[str]]]:
        waiting = [os.fspath(top)]
        while waiting:
            at, folders, files = waiting.pop(), list[str](), list[str]()
            try:
                names = sorted(self.listdir(at))
            except OSError:
                continue
            for name in names:
                (folders if self.isdir(os.path.join(at, name)) else files).append(name)
            yield at, folders, files
            below = (os.path.join(at, name) for name in reversed(folders))
            waiting += [path for path in below if not self.islink(path)]

    def glob(self, pattern: str) -> list[str]:
        """Of an absolute pattern with no `**`, sorted. Hidden names match too."""
        found = ["/"]
        for part in filter(None, pattern.split("/")):
            folders, found = found, []
            for folder in folders:
                with suppress(OSError):
                    is_plain = not set(part) & set("*?[")
                    names = [part] if is_plain else fnmatch.filter(self.listdir(folder), part)
                    found += filter(self.lexists, (os.path.join(folder, name) for name in names))
        return sorted(found)

    def which(self, name: str, search_path: str, cwd: AnyPath = "/") -> str | None:
        """The program that a shell in `cwd` would run for `name`."""
        folders = [""] if "/" in name else search_path.split(os.pathsep)
        paths = (os.path.join(cwd, folder, name) for folder in folders)
        return next((p for p in paths if self.isfile(p) and self.access(p, os.X_OK)), None)

    def volume_of(self, path: AnyPath) -> Volume | None:
        """The volume that holds the file, if one does."""
        return None


HOST = Root()


class ImageRoot(Root):
    """An image as it is before a run. Its links are untrusted, and never lead out of it."""

    is_image = True

    def __init__(self, tree: AnyPath | Callable[[], AnyPath], volumes: Sequence[Volume] = ()):
        """`tree` is the unpacked image, or gives it when a file is first asked for."""
        self._tree = tree
        self.volumes = tuple(volumes)
        self._sources = {each.source: os.path.realpath(each.source) for each in volumes}

    @cached_property
    def tree(self) -> str:
        return os.path.realpath(self._tree() if callable(self._tree) else self._tree)

    @cached_property
    def mounts(self) -> dict[str, Volume]:
        """The volumes, by where they land once the image's links are followed."""
        mounts: dict[str, Volume] = {}
        for volume in sorted(self.volumes, key=lambda each: each.target.rstrip("/").count("/")):
            place = self._resolved(volume.target, True, mounts)
            if place is None or place == "/":
                why = "would hide the whole image" if place else "is at a circle of links"
                raise BadInput(
                    f"With the image's links followed, the volume at {volume.target} {why}.",
                    "Give it another place.",
                )
            mounts = {top: each for top, each in mounts.items() if not under(top, place)}
            mounts[place] = volume
        return mounts

    def host(self, path: AnyPath, *, follow: bool = True) -> str:
        real = self._resolved(os.fspath(path), follow, self.mounts)
        return self._placed(real, self.mounts) if real else _NOWHERE

    def realpath(self, path: AnyPath) -> str:
        real = self._resolved(os.fspath(path), True, self.mounts)
        return real or os.path.normpath(os.path.join("/", path))

    def stat(self, path: AnyPath, *, follow: bool = True) -> os.stat_result:
        try:
            return os.lstat(self.host(path, follow=follow))
        except FileNotFoundError:
            if self._ways_to_volumes(path):  # the folders above a volume are made for it
                return os.stat(self.tree)
            raise

    def listdir(self, path: AnyPath) -> list[str]:
        names = self._ways_to_volumes(path)
        with suppress(*[FileNotFoundError] * bool(names)):
            names |= set(super().listdir(path))
        return sorted(names)

    def volume_of(self, path: AnyPath) -> Volume | None:
        top = _innermost(self.realpath(path), self.mounts)
        return self.mounts[top] if top else None

    def _ways_to_volumes(self, folder: AnyPath) -> set[str]:
        if not self.mounts:
            return set()
        start = self.realpath(folder).rstrip("/") + "/"
        return {top[len(start) :].split("/")[0] for top in self.mounts if top.startswith(start)}

    def _placed(self, real: str, mounts: dict[str, Volume]) -> str:
        if top := _innermost(real, mounts):
            return self._sources[mounts[top].source] + real[len(top.rstrip("/")) :].rstrip("/")
        return self.tree + real.rstrip("/")

    def _resolved(self, path: str, follow: bool, mounts: dict[str, Volume]) -> str | None:
        """The path with no link or `..` left in it. None if the links go round in a circle."""
        real, left, links = "", path.split("/")[::-1], 0
        while left:
            name = left.pop()
            if name == "..":
                real = real.rpartition("/")[0]
            elif name not in ("", "."):
                place = self._placed(f"{real}/{name}", mounts)
                if (left or follow) and os.path.islink(place):
                    if (links := links + 1) > _MOST_LINKS:
                        return None
                    target = os.readlink(place)
                    real = "" if target.startswith("/") else real
                    left += target.split("/")[::-1]
                else:
                    real = f"{real}/{name}"
        return (real or "/") if path else None


def _innermost(real: str, mounts: dict[str, Volume]) -> str | None:
    return max((top for top in mounts if under(real, top)), key=len, default=None)
