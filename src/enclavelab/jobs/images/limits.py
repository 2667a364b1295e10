"""How much an image may unpack to."""

import os

from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_size, parse_size
from enclavelab.jobs.images.documents import Refused

_SIZE, _ENTRIES = "ENCLAVELAB_IMAGE_MAX_SIZE", "ENCLAVELAB_IMAGE_MAX_ENTRIES"
MOST_BYTES = 16 << 30
MOST_ENTRIES = 500_000
LARGEST_DOCUMENT = 8 << 20
"""Of a manifest, a configuration, or the headers of one entry in a tar."""


class Budget:
    """Counts what all the layers hold, even what a later one deletes."""

    def __init__(self) -> None:
        self.size = self.entries = 0
        size, entries = os.environ.get(_SIZE), os.environ.get(_ENTRIES)
        try:
            self._most_bytes = parse_size(size) if size else MOST_BYTES
            self._most_entries = int(entries) if entries else MOST_ENTRIES
        except (ValueError, BadInput):
            raise BadInput(
                f"{_SIZE} or {_ENTRIES} is not valid.",
                "Give the first a size, such as 64G, and the second a whole number.",
            ) from None

    def spend(self, size: int = 0, entries: int = 0) -> None:
        self.size += size
        self.entries += entries
        if self.size > self._most_bytes:
            raise Refused(
                f"it unpacks to more than {format_size(self._most_bytes)}",
                f"If you trust it, set {_SIZE} to a larger size.",
            )
        if self.entries > self._most_entries:
            raise Refused(
                f"it has more than {self._most_entries:,} files, folders and links",
                f"If you trust it, set {_ENTRIES} to a larger number.",
            )
