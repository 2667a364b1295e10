"""Intel's SGX SDK, for which a program must be rewritten. It runs the ported workloads."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from enclavelab.runtimes.interface import DEBUG, Runtime

if TYPE_CHECKING:
    from enclavelab.platforms import Settings
    from enclavelab.profiles import Profile
    from enclavelab.profiles.sizing import ThreadNeed
    from enclavelab.results.finding import Finding
    from enclavelab.runtimes.reading.configuration import RuntimeFile

MAIN_FILE = "Enclave.config.xml"


class SdkRuntime(Runtime):
    name, title = "sgx-sdk", "The SGX SDK"
    release = "2.26"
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
    main_file, suffixes = MAIN_FILE, (".xml",)

    def spelt(self, setting: str, number: int) -> int | str:
        return hex(number) if setting.endswith("bytes") else number

    def assignment(self, setting: str, value: int | bool) -> str | None:
        key = self.key(setting)
        return key and f"{key} to {self.spelt(setting, value)} in {self.main_file}"

    def slot_shortage(
        self, need: ThreadNeed, settings: Settings, file: RuntimeFile | None = None
    ) -> Finding | None:
        from enclavelab.profiles.sizing import hardware_threads
        from enclavelab.results.finding import Finding
        from enclavelab.runtimes.configuring.sizer import with_spare

        if need.threads <= 1:
            return None
        running = need.in_words(hardware_threads(settings))
        message = f"{running} Each needs a slot, and the SDK's default is 1."
        fix = f"Set {self.assignment('thread_slots', with_spare(need.threads))}."
        return Finding(id="thread-slots", severity="error", message=message, fix=fix)

    def oversized_call(self, profile: Profile) -> Finding | None:
        from enclavelab.runtimes.sdk.ocalls import too_large

        return too_large(profile)

    def weakens(self, key: str, value: object) -> str | None:
        return DEBUG if key == "DisableDebug" and not value else None


RUNTIME = SdkRuntime()
