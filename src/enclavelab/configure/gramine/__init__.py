"""Gramine's manifest template."""

from enclavelab.configure.gramine.manifest import ManifestOptions, draft, manifest_template

__all__ = ["ManifestOptions", "draft", "manifest_template"]
