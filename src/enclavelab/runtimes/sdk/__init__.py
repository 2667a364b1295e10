"""Intel's SGX SDK, for which a program must be rewritten. It runs the ported workloads."""

from typing import ClassVar

from enclavelab.runtimes.interface import DEBUG, Runtime

MAIN_FILE = "Enclave.config.xml"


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
    main_file = MAIN_FILE

    def spelt(self, setting: str, number: int) -> int | str:
        return hex(number) if setting.endswith("bytes") else number

    def assignment(self, setting: str, value: int | bool) -> str | None:
        key = self.key(setting)
        return key and f"{key} to {self.spelt(setting, value)} in {self.main_file}"

    def weakens(self, key: str, value: object) -> str | None:
        return DEBUG if key == "DisableDebug" and not value else None


RUNTIME = SdkRuntime()
