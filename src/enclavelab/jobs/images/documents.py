"""The JSON documents of the OCI image specification, and the manifest of `docker save`."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, RootModel, ValidationError, model_validator

from enclavelab.core.errors import BadInput

DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"
PLATFORM = "linux/amd64"
Digest = Annotated[str, Field(pattern=f"^({DIGEST})$")]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Model = TypeVar("_Model", bound=BaseModel)


class Refused(Exception):
    """Why an image cannot be used. Whoever knows the image's name makes a BadInput of it."""

    def __init__(self, why: str, fix: str = "Build or save the image again.") -> None:
        self.why, self.fix = why, fix

    def of(self, reference: object) -> BadInput:
        return BadInput(f"Cannot use the image {reference}: {self.why}.", self.fix)


class _Document(BaseModel, defer_build=True):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """Go writes null for an empty list or table."""
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class Platform(_Document):
    os: str = "linux"
    architecture: str = "amd64"
    variant: str = ""

    @property
    def platform(self) -> str:
        return f"{self.os}/{self.architecture}"


class Descriptor(_Document):
    digest: Digest
    mediaType: str = ""
    size: int = Field(0, ge=0)
    urls: list[str] = []
    annotations: dict[str, str] = {}
    platform: Platform = Platform()


class Manifest(_Document):
    """An image's manifest, or else an index of `manifests`."""

    config: Descriptor | None = None
    layers: list[Descriptor] = []
    manifests: list[Descriptor] = []


class _Running(_Document):
    Entrypoint: list[Text] = []
    Cmd: list[Text] = []
    Env: list[Text] = []
    WorkingDir: Text = ""
    User: Text = ""
    ExposedPorts: dict[str, Any] = {}
    Volumes: dict[Text, Any] = {}
    StopSignal: Text = ""


class _Layers(_Document):
    diff_ids: list[Digest] = []


class Configuration(Platform):
    config: _Running = _Running()
    rootfs: _Layers


class Saved(_Document):
    Config: str
    RepoTags: list[str] = []
    Layers: list[str] = []


class SavedImages(RootModel[list[Saved]]):
    pass


def parse(model: type[_Model], data: bytes, what: str) -> _Model:
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise Refused(f"its {what} is not valid ({where or 'JSON'}: {first['msg']})") from None


def digest_of(data: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def verified(data: bytes, digest: str) -> bytes:
    if digest_of(data, digest.partition(":")[0]) != digest:
        raise mismatch(digest)
    return data


def mismatch(digest: str) -> Refused:
    return Refused(f"a part of it does not match its digest, {digest}", "Fetch or save it again.")


def for_this_platform(choices: Sequence[Descriptor]) -> Descriptor:
    """Of several builds for amd64, the one that asks least of the processor."""
    if not choices:
        raise Refused("it holds no image in a format of OCI, or in Docker's schema 2")
    if fitting := [each for each in choices if each.platform.platform == PLATFORM]:
        return min(fitting, key=lambda each: each.platform.variant)
    offered = {each.platform.platform for each in choices}
    # Build attestations are listed as images for this platform.
    raise other_platform(", ".join(sorted(offered - {"unknown/unknown"} or offered)))


def other_platform(offered: str) -> Refused:
    return Refused(
        f"it is built for {offered}, not {PLATFORM}", f"Build it with --platform {PLATFORM}."
    )
