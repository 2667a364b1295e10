"""Occlum, a library OS whose processes share one enclave."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from enclavelab.runtimes.interface import DEBUG, Runtime

if TYPE_CHECKING:
    from enclavelab.results.finding import Finding
    from enclavelab.runtimes.backend import Backend
    from enclavelab.runtimes.configuring.request import Draft, Request
    from enclavelab.runtimes.reading.configuration import RuntimeFile
    from enclavelab.runtimes.subject import Subject


class OcclumRuntime(Runtime):
    name, title, model, space = "occlum", "Occlum", "gramine", "occlum"
    programs = ("occlum",)
    install = "Install Occlum (https://occlum.io), and put /opt/occlum/build/bin on your PATH."
    setting_keys: ClassVar = {
        "enclave_bytes": "resource_limits.user_space_size",
        "stack_bytes": "process.default_stack_size",
        "edmm": "feature.enable_edmm",
        "thread_slots": "resource_limits.max_num_of_threads",
    }
    main_file, takes_secrets, suffixes = "Occlum.json", True, (".json",)

    def backends(self) -> Mapping[str, type[Backend]]:
        from enclavelab.runtimes.occlum.running import Occlum

        return {self.name: Occlum}

    def weakens(self, key: str, value: object) -> str | None:
        return DEBUG if key == "metadata.debuggable" and value else None

    def draft(self, request: Request) -> Draft:
        from enclavelab.runtimes.occlum.writing import draft

        return draft(request)

    def read(self, path: Path | str, variables: Mapping[str, str] | None = None) -> RuntimeFile:
        from enclavelab.runtimes.occlum.reading import read_occlum

        return read_occlum(path)

    def review(self, subject: Subject) -> Iterable[Finding]:
        from enclavelab.runtimes.occlum.checking import review

        return review(subject)


RUNTIME = OcclumRuntime()
