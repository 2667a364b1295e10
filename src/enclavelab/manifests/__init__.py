"""Reading a user's Gramine manifest or Occlum.json, with neither runtime installed."""

from enclavelab.manifests.configuration import Configuration, Problem, Unknown
from enclavelab.manifests.gramine import Manifest, read_manifest
from enclavelab.manifests.occlum import OcclumJson, read_occlum

__all__ = [
    "Configuration",
    "Manifest",
    "OcclumJson",
    "Problem",
    "Unknown",
    "read_manifest",
    "read_occlum",
]
