"""What a container of the program needs, whichever format says it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from enclavelab.core.files import under
from enclavelab.jobs.root import ImageRoot, ImageUse, Volume
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine import keys
from enclavelab.runtimes.gramine.deploying.tunnel import Tunnel
from enclavelab.runtimes.gramine.writing.protection import Protection
from enclavelab.runtimes.gramine.writing.template import KeyEntry

_AESM_FOLDER = "/var/run/aesmd"
"""Where Gramine looks for the socket of Intel's quoting service."""


@dataclass(frozen=True)
class Mount:
    volume: Volume
    is_file: bool = False
    is_hashed: bool = False
    """Whether it holds trusted files, which the build must read."""


@dataclass(frozen=True)
class Service:
    name: str
    """The one in file names."""
    base: ImageUse
    epc_bytes: int
    pinned: str | None = None
    """For an image in a registry, the digest by which the registry knows it."""
    ports: Sequence[int] = ()
    mounts: Sequence[Mount] = ()
    store: str | None = None
    """The encrypted copy. Its files hold their own paths, so it has the same path inside."""
    passed: Sequence[str] = ()
    """The variables that the host sets."""
    attests: bool = False
    tunnel: Tunnel | None = None
    """If the enclave looks for its key server on loopback."""

    @property
    def label(self) -> str:
        """The name as Compose, Kubernetes and an image's reference all take it."""
        label = re.sub("[^a-z0-9]+", "-", self.name.lower())[:40].strip("-")
        return label if label[:1].isalpha() else f"app-{label}".rstrip("-")

    @property
    def tag(self) -> str:
        return f"localhost/{self.label}-gramine"

    def all_mounts(self) -> list[Mount]:
        same = filter(None, [self.store, _AESM_FOLDER if self.attests else None])
        return [*self.mounts, *(Mount(Volume(source=path, target=path)) for path in same)]


def sgx_values(entries: Sequence[KeyEntry]) -> dict[str, object]:
    """The manifest's keys as gramine-sgx gets them."""
    return {entry.key: entry.value for entry in entries if entry.when != "no_sgx"}


def epc_bytes(request: Request, values: Mapping[str, object], least_bytes: int) -> int:
    """Each process is an enclave. With EDMM its size is only address space."""
    size = keys.size_bytes(str(values.get(keys.ENCLAVE_SIZE.name))) or least_bytes
    each = min(size, least_bytes) if values.get(keys.EDMM.name) else size
    return each * max(1, *(profile.sizing.peak_processes for profile in request.profiles))


def mounts_of(root: ImageRoot, protection: Protection, cwd: str) -> Iterator[Mount]:
    """A volume whose files are all in the encrypted copy stays off the untrusted host."""
    layout = protection.layout

    def holding(paths: Sequence[str]) -> set[Volume | None]:
        folders = [root.realpath(path) for path in paths if path.endswith("/")]
        below = (each for top, each in root.mounts.items() if any(under(top, f) for f in folders))
        return {*map(root.volume_of, paths), *below}

    hashed, written = holding([*layout.trusted]), holding([*layout.allowed])
    plain = [p for p in (cwd, *layout.kinds) if layout.mount_type(p) not in ("encrypted", "tmpfs")]
    used = hashed | written | holding([path.rstrip("/") for path in plain])
    for target, volume in root.mounts.items():
        if volume in used:
            source, fixed = os.path.realpath(volume.source), volume not in written
            mounted = Volume(source=source, target=target, read_only=volume.read_only or fixed)
            yield Mount(mounted, os.path.isfile(source), volume in hashed)
