"""Gramine's manifest template."""

from enclavelab.runtimes.gramine.writing.manifest import (
    MAIN_FILE,
    TAKES_SECRETS,
    ManifestOptions,
    draft,
    manifest_template,
)

__all__ = ["MAIN_FILE", "TAKES_SECRETS", "ManifestOptions", "draft", "manifest_template"]
