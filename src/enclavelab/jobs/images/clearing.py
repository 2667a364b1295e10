"""Listing and clearing the cache, in words."""

import time
from collections.abc import Sequence

from enclavelab.core.errors import BadInput
from enclavelab.core.text import printable
from enclavelab.core.units import counted, format_size
from enclavelab.jobs.images import cache


def listing(names: Sequence[str] = ()) -> list[str]:
    found = _chosen(names)
    if not found:
        return [f"There are no images in {cache.images_folder()}."]
    rows = [("Digest", "Size", "Last used", "First taken from")]
    for entry in found:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.used))
        rows.append((_short(entry), format_size(entry.size), used, printable(entry.reference)))
    return [
        *(f"{digest:12}  {size:>9}  {used:16}  {source}" for digest, size, used, source in rows),
        f"{_total(found)}, in {cache.images_folder()}.",
    ]


def clear_images(names: Sequence[str] = ()) -> list[str]:
    """Delete these images, or all of them."""
    found = _chosen(names)
    kept = [entry for entry in found if not cache.remove(entry.digest)]
    cache.sweep()
    return [
        f"Removed {_total([entry for entry in found if entry not in kept])}.",
        *(f"Kept {_short(entry)}, which a running command is using." for entry in kept),
    ]


def _chosen(names: Sequence[str]) -> list[cache.Entry]:
    found = cache.entries()
    for name in names:
        if not any(_is_called(entry, name) for entry in found):
            raise BadInput(
                f"No cached image is called '{name}'.",
                "Give a digest or a source as 'enclavelab images' lists it.",
            )
    return [entry for entry in found if not names or any(_is_called(entry, n) for n in names)]


def _is_called(entry: cache.Entry, name: str) -> bool:
    start = name.removeprefix("sha256:")
    return bool(start) and (name == entry.reference or entry.digest.startswith(f"sha256:{start}"))


def _short(entry: cache.Entry) -> str:
    return entry.digest.partition(":")[2][:12]


def _total(entries: Sequence[cache.Entry]) -> str:
    return f"{counted(len(entries), 'image')} ({format_size(sum(each.size for each in entries))})"
