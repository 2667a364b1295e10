"""Reading a Gramine manifest or an Occlum.json."""

from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from enclavelab.runtimes.occlum.reading import read as read_occlum

__all__ = ["read_manifest", "read_occlum"]
