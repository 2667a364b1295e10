"""From an image's name to its unpacked tree."""

import errno
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import IO

from enclavelab.core.errors import BadInput
from enclavelab.jobs.images import cache
from enclavelab.jobs.images.documents import (
    PLATFORM,
    Configuration,
    Refused,
    digest_of,
    other_platform,
    parse,
)
from enclavelab.jobs.images.fetching import fetch, identify
from enclavelab.jobs.images.image import Image
from enclavelab.jobs.images.layouts import Archive, Files, find_parts
from enclavelab.jobs.images.limits import Budget
from enclavelab.jobs.images.references import Reference, parse_reference
from enclavelab.jobs.images.streams import CHUNK, decompressor, open_regular, refusing_damage
from enclavelab.jobs.images.unpacking import Tree

# A file that changed more recently could change again, and keep its times.
_SETTLED_SECONDS = 2


def open_image(reference: str, digest: str | None = None) -> Image:
    """The image that `reference` names now, which is unpacked unless it is in the cache.

    With `digest` it is that image or none, and its source is not asked while it is cached.
    """
    if digest and (image := cache.cached_image(digest)):
        return cache.recall((reference, digest)) or replace(image, reference=reference, name=None)
    source = parse_reference(reference)
    try:
        image = _from_disk(source.path, source) if source.path else _from_elsewhere(source)
    except Refused as refusal:
        raise refusal.of(source) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise cache.no_room(error) from error
        why = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        raise Refused(why, "Check the path, and that you may read it.").of(source) from error
    if digest and image.digest != digest:
        raise BadInput(
            f"{source} is now another image, and {digest} is no longer in the cache.",
            "Record the job again, or put the earlier image back.",
        )
    cache.remember((image.reference, image.digest), image)
    return image


def _from_elsewhere(source: Reference) -> Image:
    def load() -> Image:
        with cache.scratch() as folder:
            return _from_disk(fetch(source, identity, folder), source)

    def lasting() -> bool:
        """Podman's store is copied from by name, which may have moved meanwhile."""
        return source.transport != "containers-storage" or identify(source) == identity

    identity = identify(source)
    image = cache.remembered((source.transport, identity), load, lasting)
    pinned = identity if source.transport == "docker" else None
    return replace(image, reference=str(source), name=_name(source), repo_digest=pinned)


def _name(source: Reference) -> str:
    """Without the place of a store, which may come first in brackets."""
    in_store = source.transport == "containers-storage"
    return source.name.rpartition("]")[2] if in_store else source.name


def _from_disk(path: Path, source: Reference) -> Image:
    if path.is_dir():
        return _unpacked(Files(path), source)
    with open_regular(path) as file:
        if not decompressor(file):
            return _unpacked(Archive(file), source)
        status = os.fstat(file.fileno())
        key = source, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        settled = time.time() - status.st_ctime > _SETTLED_SECONDS
        return cache.remembered(key, lambda: _from_compressed(file, source), lambda: settled)


def _from_compressed(file: IO[bytes], source: Reference) -> Image:
    budget = Budget()
    with cache.scratch() as folder, (folder / "archive").open("w+b") as plain:
        with refusing_damage("the archive"):
            stream = decompressor(file)(file)
            while data := stream.read(CHUNK):
                budget.spend(len(data))
                plain.write(data)
        plain.seek(0)
        return _unpacked(Archive(plain), source)


def _unpacked(files: Files, source: Reference) -> Image:
    parts = find_parts(files, source.name if source.path else "", source.transport)
    configuration = parse(Configuration, parts.configuration, "configuration")
    if configuration.platform != PLATFORM:
        raise other_platform(configuration.platform)
    contents = configuration.rootfs.diff_ids
    if len(contents) != len(parts.layers):
        raise Refused("its manifest and its configuration list different layers")
    reference = str(source._replace(transport=parts.transport) if source.path else source)
    name = parts.name if source.path else _name(source)

    def fill(root: Path) -> dict[str, object]:
        budget = Budget()
        tree = Tree(root, budget)
        for (place, digest), content in zip(parts.layers, contents, strict=True):
            with files.open(place) as file:
                tree.apply(file, digest, content)
        tree.finish()
        return {"reference": reference, "name": name, "size": budget.size}

    image = cache.keep(digest_of(parts.configuration), parts.configuration, fill)
    return replace(image, reference=reference, name=name)
