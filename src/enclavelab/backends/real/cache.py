"""Released names of `core.cache`, kept for the code that imports them from here."""

from enclavelab.core.cache import cache_folder, cached, content_digest

__all__ = ["cache_folder", "cached", "content_digest"]
