"""Refusing a job whose processes would overwrite each other's writes under a manifest."""

from functools import cache
from pathlib import Path

from enclavelab.core.files import scratch_path
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.manifest.files import FileRules
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from enclavelab.runtimes.gramine.running.document import Document, as_template
from enclavelab.runtimes.gramine.writing.sharing import refuse_shared_writes


def refuse_lost_writes(document: Document, profile: Profile, cwd: Path) -> None:
    @cache
    def rules() -> FileRules:
        """Without the keys, which are not to be written anywhere."""
        files = {"fs": document.get("fs", {}) | {"insecure__keys": {}}, "sgx": document["sgx"]}
        with scratch_path() as path:
            Path(path).write_text(as_template(files), encoding="utf-8")
            return FileRules(read_manifest(path), str(cwd))

    def kind_of(path: str) -> str:
        """gramine-direct opens a file that no list names."""
        cover = rules().cover(path)
        return cover.kind if cover else "allowed"

    refuse_shared_writes(profile, kind_of)
