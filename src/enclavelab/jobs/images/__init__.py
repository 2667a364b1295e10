"""Container images: fetching them, unpacking them, and the cache of their trees."""

from enclavelab.jobs.images.cache import cached_image
from enclavelab.jobs.images.image import Image
from enclavelab.jobs.images.opening import open_image
from enclavelab.jobs.images.references import absolute_reference, looks_like_image

__all__ = ["Image", "absolute_reference", "cached_image", "looks_like_image", "open_image"]
