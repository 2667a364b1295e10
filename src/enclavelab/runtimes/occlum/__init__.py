"""Occlum, a library OS whose processes share one enclave."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from enclavelab.core.units import KIB, MIB
from enclavelab.runtimes.interface import DEBUG, Runtime

if TYPE_CHECKING:
    from enclavelab.jobs.fields import Value
    from enclavelab.platforms import Settings
    from enclavelab.profiles import Profile
    from enclavelab.profiles.sizing import ThreadNeed
    from enclavelab.results.finding import Finding
    from enclavelab.runtimes.reading.configuration import RuntimeFile

MAIN_FILE = "Occlum.json"
MOST_SPACE = "resource_limits.user_space_max_size"
USUAL_THREADS = 32
"""In the file that `occlum init` writes."""
EDMM_FIRST_BYTES = 16 * MIB
"""Even with EDMM, all of `user_space_size` is added at the start. The model takes this much."""
UNVALIDATED = "Occlum's model follows its source, and no published case validates it."
NO_FSYNC = (
    "In Occlum's encrypted file system, fsync hands data to the host but does not wait for the "
    "disk, so a power failure can lose it."
)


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
    hints: ClassVar = {
        "encrypted-file-io: tmpfs": "Occlum calls it ramfs, and keeps it in "
        "resource_limits.kernel_space_heap_size.",
        "encrypted-file-io: allowed": "That takes a hostfs mount of its folder.",
        "raw-syscalls: program": "Build a Go program with occlum-go.",
        "shared-memory": "Set feature.enable_posix_shm to true in Occlum.json.",
    }
    glibc_malloc = True
    main_file, takes_secrets, suffixes = MAIN_FILE, True, (".json", ".yaml", ".yml")

    def doubts(self, profile: Profile | None = None) -> list[str]:
        uses = profile.whole.by_syscall if profile else ()
        syncs = any(use.name in ("fsync", "fdatasync") for use in uses)
        return [UNVALIDATED, NO_FSYNC] if syncs else [UNVALIDATED]

    def spelt(self, setting: str, number: int) -> int | str:
        if setting.endswith("bytes"):
            return f"{number // KIB}KB" if number % MIB else f"{number // MIB}MB"
        return bool(number) if setting == "edmm" else number

    def assignment(self, setting: str, value: int | bool) -> str | None:
        if not (key := self.key(setting)):
            return None
        if setting == "enclave_bytes":
            value = -(-value // MIB) * MIB
        words = f"{key} = {json.dumps(self.spelt(setting, int(value)))}"
        if setting == "edmm" and value:
            words += f" with {self.assignment('enclave_bytes', EDMM_FIRST_BYTES)}"
        return words

    def settings_of(self, keys: Mapping[str, Value]) -> dict[str, Value]:
        found = super().settings_of(keys)
        if MOST_SPACE in keys:
            found["enclave_bytes"] = keys[MOST_SPACE]
        return found

    def variable(self, name: str, text: str) -> str:
        return f'"{name}={text}" in env.default'

    def slot_shortage(
        self, need: ThreadNeed, settings: Settings, file: RuntimeFile | None = None
    ) -> Finding | None:
        from enclavelab.profiles.sizing import hardware_threads
        from enclavelab.results.finding import Finding
        from enclavelab.runtimes.configuring.sizer import with_spare

        if need.threads <= USUAL_THREADS:
            return None
        running = need.in_words(hardware_threads(settings))
        message = f"{running} Each needs a slot, and Occlum's usual number is {USUAL_THREADS}."
        fix = f"Set {self.assignment('thread_slots', with_spare(need.threads))}."
        return Finding(id="thread-slots", severity="error", message=message, fix=fix)

    def weakens(self, key: str, value: object) -> str | None:
        return DEBUG if key == "metadata.debuggable" and value else None


RUNTIME = OcclumRuntime()
