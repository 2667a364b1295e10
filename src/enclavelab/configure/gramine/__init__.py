"""Gramine's manifest template."""

from enclavelab.configure.gramine.manifest import (
    MAIN_FILE,
    TAKES_SECRETS,
    ManifestOptions,
    draft,
    manifest_template,
)

__all__ = ["MAIN_FILE", "TAKES_SECRETS", "ManifestOptions", "draft", "manifest_template"]
