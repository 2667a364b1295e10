"""Intel's SGX SDK, for which a program must be rewritten. It runs the ported workloads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from enclavelab.runtimes.interface import DEBUG, Runtime

if TYPE_CHECKING:
    from enclavelab.runtimes.backend import Backend
    from enclavelab.runtimes.configuring.request import Draft, Request


class SdkRuntime(Runtime):
    name, title, space = "sgx-sdk", "The SGX SDK", "switchless"
    model, owns_model = "sdk-port", True
    install = (
        "Install Intel's SGX SDK (https://github.com/intel/linux-sgx) and set SGX_SDK to its "
        "folder. Building the enclave also takes Rust, make, a C compiler, binutils and openssl."
    )
    setting_keys: ClassVar = {
        "enclave_bytes": "HeapMaxSize",
        "stack_bytes": "StackMaxSize",
        "thread_slots": "TCSNum",
    }
    main_file = "Enclave.config.xml"

    def assignment(self, setting: str, value: int | bool) -> str | None:
        number = hex(value) if setting.endswith("bytes") else value
        return (key := self.key(setting)) and f"{key} to {number} in {self.main_file}"

    def weakens(self, key: str, value: object) -> str | None:
        return DEBUG if key == "DisableDebug" and not value else None

    def backends(self) -> Mapping[str, type[Backend]]:
        from enclavelab.runtimes.sdk.running import SgxSdk

        return {self.name: SgxSdk}

    def draft(self, request: Request) -> Draft:
        from enclavelab.runtimes.sdk.writing import draft

        return draft(request)


RUNTIME = SdkRuntime()
