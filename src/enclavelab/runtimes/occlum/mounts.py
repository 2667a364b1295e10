"""What Occlum demands of its mounts, in `occlum build` and in the library OS's rootfs.rs."""

import re
from collections.abc import Sequence

from enclavelab.core.nesting import Key
from enclavelab.core.units import GIB, KIB, PAGE_BYTES, format_size
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.occlum.schema import size_of
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.reading.schema import require

_MAC = re.compile(r"[0-9a-fA-F]{1,2}(-[0-9a-fA-F]{1,2}){15}")
_LEAST_CACHE, _LEAST_DISK = 192 * KIB, 5 * GIB
_OPTIONS = {
    "ext2": {"disk_size": "10GB"},
    "async_sfs": {"async_sfs_total_size": "10GB", "page_cache_size": "256MB"},
}
_TEMPLATE = "Copy it from the file that 'occlum init' writes."


def check_mounts(file: RuntimeFile, stores: Sequence[str], kernel_heap: int | None) -> None:
    mounts = _items(file, ("mount",))
    every = [*mounts, *(layer for mount in mounts for layer in _layers(file, mount))]
    for mount in every:
        require(file, (*mount, "target"), "/data")
        require(file, (*mount, "type"), "sefs")
    if any(problem.breaks and problem.key.startswith("mount") for problem in file.problems):
        return
    root = _root_layers(file, mounts, stores)
    used = list(root)
    for mount in mounts:
        _check_sizes(file, mount, kernel_heap)
        if file.get((*mount, "target")) == "/":
            continue
        used.append(mount)
        if file.get((*mount, "type")) == "unionfs":
            used += (layers := _layers(file, mount)[:2])
            if sum(file.get((*layer, "type")) in stores for layer in layers) < 2:
                fix = f"Give it two in options.layers, of type {' or '.join(stores)}."
                file.report(ReviewId.BAD_VALUE, mount, "A unionfs lacks its layers.", fix)
    for mount in used:
        _check_options(file, mount, stores)
    # The build fills in the image's.
    for mount in (mount for mount in every if root and mount != root[0]):
        if (mac := file.get(key := (*mount, "options", "MAC"))) is not None and not _MAC.fullmatch(
            mac
        ):
            file.refuse(key, "is not a MAC", "Write 16 bytes in hexadecimal, joined by hyphens.")


def _items(file: RuntimeFile, key: Key) -> list[Key]:
    return [
        (*key, at) for at in range(len(file.get(key) or ())) if file.get((*key, at)) is not None
    ]


def _layers(file: RuntimeFile, mount: Key) -> list[Key]:
    return _items(file, (*mount, "options", "layers"))


def _root_layers(file: RuntimeFile, mounts: list[Key], stores: Sequence[str]) -> list[Key]:
    """The image, and the layer that is written to. Neither, if one is missing."""

    def at_root(mounts: list[Key], *types: str) -> list[Key]:
        rooted = (mount for mount in mounts if file.get((*mount, "target")) == "/")
        return [mount for mount in rooted if file.get((*mount, "type")) in types]

    def has_mac(layer: Key) -> bool:
        return file.get((*layer, "options", "MAC")) is not None

    if not (roots := at_root(mounts, "unionfs")):
        file.report(ReviewId.MISSING_KEY, "mount", "There is no unionfs at /.", _TEMPLATE)
        return []
    layers = _layers(file, roots[0])
    image = [layer for layer in at_root(layers, "sefs") if has_mac(layer)]
    written = [layer for layer in at_root(layers, *stores) if not has_mac(layer)]
    if image and written:
        return [image[0], written[0]]
    lacking = "a layer to write to, at / with no MAC" if image else "a sefs layer at / with a MAC"
    file.report(ReviewId.MISSING_KEY, roots[0], f"The root lacks {lacking}.", _TEMPLATE)
    return []


def _check_options(file: RuntimeFile, mount: Key, stores: Sequence[str]) -> None:
    kind, options = file.get((*mount, "type")), file.get((*mount, "options"), {})
    if kind in (*stores, "hostfs"):
        require(file, (*mount, "source"), "./data")
    for name, example in _OPTIONS.get(kind, {}).items():
        require(file, (*mount, "options", name), example)
    if kind == "sefs" and options.get("temporary") and "MAC" in options:
        message = "A sefs with a MAC cannot be temporary."
        file.report(ReviewId.CONFLICT, (*mount, "options", "temporary"), message, "Remove it.")


def _check_sizes(file: RuntimeFile, mount: Key, kernel_heap: int | None) -> None:
    """Only the format with a `kernel_heap` has these options."""
    if kernel_heap is None:
        return
    cache, disk = ((*mount, "options", name) for name in ("cache_size", "disk_size"))
    size = size_of(file.get(cache))
    if size is not None and (size % PAGE_BYTES or not _LEAST_CACHE <= size <= kernel_heap):
        fix = f"Use a multiple of 4KB, from 192KB to the kernel heap's {format_size(kernel_heap)}."
        file.refuse(cache, "cannot be a cache's size", fix)
    if (size := size_of(file.get(disk))) is not None and size < _LEAST_DISK:
        file.refuse(disk, "is too small for a disk", "Use at least 5GB.")
