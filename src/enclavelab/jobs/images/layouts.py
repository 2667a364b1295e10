"""Finding an image's parts on disk: in an OCI layout, `docker save`'s format or skopeo's `dir`."""

import posixpath
import re
import tarfile
from pathlib import Path
from typing import IO, NamedTuple, cast

from enclavelab.core.errors import suggest
from enclavelab.jobs.images.documents import (
    Descriptor,
    Manifest,
    Refused,
    SavedImages,
    for_this_platform,
    parse,
    verified,
)
from enclavelab.jobs.images.limits import LARGEST_DOCUMENT, Budget
from enclavelab.jobs.images.references import NAME
from enclavelab.jobs.images.streams import entries, open_regular, refusing_damage

_TAG, _FULL_NAME = "org.opencontainers.image.ref.name", "io.containerd.image.name"
MOST_HOPS = 8
"""From one index to another, or along links in an archive."""
_NO_IMAGE = (
    "Make one with 'docker save NAME -o FILE' or 'podman save NAME -o FILE'. "
    "What 'docker export' writes is not an image."
)


class Files:
    """Those of a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def has(self, name: str) -> bool:
        return (self._folder / name).exists()

    def open(self, name: str) -> IO[bytes]:
        if "\0" in name or not self.has(name):
            raise Refused(f"its file {name!r} is missing")
        if not (self._folder / name).resolve().is_relative_to(self._folder):
            raise Refused(f"its file {name!r} leads outside its folder")
        return open_regular(self._folder / name)

    def read(self, name: str) -> bytes:
        with refusing_damage(repr(name)), self.open(name) as file:
            data = file.read(LARGEST_DOCUMENT + 1)
        if len(data) > LARGEST_DOCUMENT:
            raise Refused(f"its file {name!r} is too large for a manifest or a configuration")
        return data


class Archive(Files):
    """Those of a tar, which are read where they lie."""

    def __init__(self, file: IO[bytes]) -> None:
        if file.read(tarfile.BLOCKSIZE)[257:262] != b"ustar":
            raise Refused("it is not a tar archive", _NO_IMAGE)
        file.seek(0)
        self._entries: dict[str, tuple[tarfile.TarFile, tarfile.TarInfo]] = {}
        budget, end = Budget(), 0
        with refusing_damage("the archive"):
            for tar, entry in entries(file):
                budget.spend(entries=max((entry.offset_data - end) // tarfile.BLOCKSIZE, 1))
                end = tar.offset
                self._entries[posixpath.normpath(entry.name)] = tar, entry
        if end > file.seek(0, 2) + tarfile.BLOCKSIZE:
            raise Refused("the archive is cut short", "Copy or save it again.")

    def has(self, name: str) -> bool:
        return posixpath.normpath(name) in self._entries

    def open(self, name: str) -> IO[bytes]:
        place = name
        for _ in range(MOST_HOPS):  # Docker saves a repeated layer as a link
            if not self.has(place):
                break
            tar, entry = self._entries[posixpath.normpath(place)]
            if entry.isreg():
                return cast(IO[bytes], tar.extractfile(entry))
            place = posixpath.join(
                posixpath.dirname(place) if entry.issym() else "", entry.linkname
            )
        raise Refused(f"its file {name!r} is missing")


class Parts(NamedTuple):
    transport: str
    """How skopeo calls the format."""
    configuration: bytes
    layers: list[tuple[str, str | None]]
    """Each one's file, and the digest of that if the format gives it."""
    name: str | None


def find_parts(files: Files, wanted: str = "", transport: str = "") -> Parts:
    """`wanted` picks among several images. `transport` decides if the files are in two formats."""
    archive = isinstance(files, Archive)
    saved = files.has("manifest.json") and files.read("manifest.json").lstrip().startswith(b"[")
    if files.has("index.json") and not (archive and saved and transport != "oci-archive"):
        listed = parse(Manifest, files.read("index.json"), "index").manifests
        chosen = for_this_platform(_tagged(listed, wanted))
        names = [chosen.annotations.get(key, "") for key in (_FULL_NAME, _TAG)]
        name = _first_name([each for each in names if ":" in each or "/" in each])
        return _follow(
            files, Manifest(manifests=[chosen]), "oci-archive" if archive else "oci", name
        )
    if saved:
        return _saved(files, wanted)
    if files.has("manifest.json"):
        return _follow(files, parse(Manifest, files.read("manifest.json"), "manifest"), "dir", None)
    raise Refused("it has neither an index.json nor a manifest.json", _NO_IMAGE)


def _follow(files: Files, manifest: Manifest, transport: str, name: str | None) -> Parts:
    def place(part: Descriptor, suffix: str = "") -> str:
        algorithm, _, code = part.digest.partition(":")
        return code + suffix if transport == "dir" else f"blobs/{algorithm}/{code}"

    for _ in range(MOST_HOPS):
        if manifest.config:
            check_layers(manifest)
            configuration = verified(files.read(place(manifest.config)), manifest.config.digest)
            layers = [(place(each), each.digest or None) for each in manifest.layers]
            return Parts(transport, configuration, layers, name)
        chosen = for_this_platform(manifest.manifests)
        data = verified(files.read(place(chosen, ".manifest.json")), chosen.digest)
        manifest = parse(Manifest, data, "manifest")
    raise Refused("its indexes are nested too deeply")


def check_layers(manifest: Manifest) -> None:
    """Refuse what can be refused before any layer is fetched."""
    Budget().spend(sum(each.size for each in manifest.layers))
    if any(each.mediaType.endswith("+encrypted") for each in manifest.layers):
        raise Refused("its layers are encrypted", "Decrypt it with 'skopeo copy --decryption-key'.")


def _tagged(listed: list[Descriptor], wanted: str) -> list[Descriptor]:
    names = [
        [each.annotations[k] for k in (_FULL_NAME, _TAG) if k in each.annotations]
        for each in listed
    ]
    one_image = all(each == names[0] for each in names)
    if not wanted and one_image and len({str(each.platform) for each in listed}) == len(listed):
        return listed
    return [listed[place] for place in _pick(names, wanted)]


def _saved(files: Files, wanted: str) -> Parts:
    listed = parse(SavedImages, files.read("manifest.json"), "manifest").root
    if not listed:
        raise Refused("it holds no image", _NO_IMAGE)
    chosen = listed[_pick([each.RepoTags for each in listed], wanted)[0]]
    configuration = files.read(chosen.Config)
    if code := re.search(r"\b([0-9a-f]{64})(\.json)?$", chosen.Config):
        verified(configuration, f"sha256:{code[1]}")
    name = _first_name(sorted(chosen.RepoTags, key=lambda tag: _short(tag) != _short(wanted)))
    return Parts("docker-archive", configuration, [(each, None) for each in chosen.Layers], name)


def _pick(names: list[list[str]], wanted: str) -> list[int]:
    """Which images are meant, given the names of each."""
    choices = [own[0] if own else f"@{place}" for place, own in enumerate(names)]
    if not wanted and len(names) > 1:
        raise Refused(
            f"it holds {len(names)} images",
            f"Add a colon and the one that you want: {', '.join(choices[:12])}.",
        )
    places = range(len(names))
    exact = [p for p in places if not wanted or wanted in (f"@{p}", *names[p])]
    if found := exact or [p for p in places if _short(wanted) in map(_short, names[p])]:
        return found
    raise Refused(f"it holds no image called '{wanted}'", suggest(wanted, choices))


def _short(name: str) -> str:
    """Docker's `svc` is docker.io/library/svc:latest, and Podman's is localhost/svc:latest."""
    return re.sub(r"^(docker\.io/(library/)?|localhost/)|:latest$", "", name)


def _first_name(names: list[str]) -> str | None:
    return next((name for name in names if NAME.fullmatch(name)), None)
