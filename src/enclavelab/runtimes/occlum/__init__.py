"""Occlum, a library OS whose processes share one enclave."""

from typing import ClassVar

from enclavelab.core.units import KIB, MIB
from enclavelab.runtimes.interface import DEBUG, Runtime

MAIN_FILE = "Occlum.json"


class OcclumRuntime(Runtime):
    name, title = "occlum", "Occlum"
    model, owns_model = "occlum", True
    release, trial_rules = "0.31", "occlum"
    programs = ("occlum",)
    install = "Install Occlum (https://occlum.io), and put /opt/occlum/build/bin on your PATH."
    setting_keys: ClassVar = {
        "enclave_bytes": "resource_limits.user_space_size",
        "stack_bytes": "process.default_stack_size",
        "edmm": "feature.enable_edmm",
        "thread_slots": "resource_limits.max_num_of_threads",
    }
    main_file, takes_secrets, suffixes = MAIN_FILE, True, (".json", ".yaml", ".yml")

    def spelt(self, setting: str, number: int) -> int | str:
        if setting.endswith("bytes"):
            return f"{number // KIB}KB" if number % MIB else f"{number // MIB}MB"
        return bool(number) if setting == "edmm" else number

    def weakens(self, key: str, value: object) -> str | None:
        return DEBUG if key == "metadata.debuggable" and value else None


RUNTIME = OcclumRuntime()
