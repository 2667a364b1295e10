"""SCONE, which is built into a program, and reads variables as that starts."""

from typing import ClassVar

from enclavelab.runtimes.interface import Runtime

MAIN_FILE = "sgx-musl.conf"


class SconeRuntime(Runtime):
    name, title = "scone", "SCONE"
    model, owns_model, always_calls = "scone", True, "mn"
    programs = ("scone", "scone-gcc")
    install = "Build it with SCONE's compiler, or use a SCONE image: https://sconedocs.github.io."
    setting_keys: ClassVar = {
        "enclave_bytes": "SCONE_HEAP",
        "stack_bytes": "SCONE_STACK",
        **{name: f"SCONE_{name.upper()}" for name in ("espins", "sspins", "ssleep")},
    }
    hints: ClassVar = {"fork": "Otherwise SCONE needs SCONE_FORK=1."}
    main_file = MAIN_FILE

    def spelt(self, setting: str, number: int) -> int | str:
        return f"{number >> 20}M" if setting == "enclave_bytes" else number

    def assignment(self, setting: str, value: int | bool) -> str | None:
        from enclavelab.profiles.sizing import manifest_size

        if setting == "enclave_bytes":
            return f"{self.key(setting)}={manifest_size(value)}"
        return super().assignment(setting, value)

    def weakens(self, key: str, value: object) -> str | None:
        if key == "SCONE_MODE" and str(value).lower() != "hw":
            return "a run without an enclave"
        return "libraries loaded after the start" if key == "SCONE_ALLOW_DLOPEN" and value else None


RUNTIME = SconeRuntime()
