"""The cache of builds, which jobs share with the real runtimes."""

from enclavelab.core.cache import cache_folder, cached, content_digest

__all__ = ["cache_folder", "cached", "content_digest"]
