"""Gramine, a library OS that gives each process an enclave of its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from enclavelab.runtimes.interface import DEBUG, EXITLESS, UNCHECKED, Runtime

if TYPE_CHECKING:
    from enclavelab.jobs.fields import Value
    from enclavelab.platforms import Settings
    from enclavelab.profiles import Profile
    from enclavelab.results.finding import Finding
    from enclavelab.runtimes.backend import Backend
    from enclavelab.runtimes.configuring.request import Draft, Request
    from enclavelab.runtimes.reading.configuration import RuntimeFile
    from enclavelab.runtimes.subject import Subject

_WEAK_WHEN_ON = {
    "sgx.insecure__rpc_thread_num": EXITLESS,
    "sgx.debug": DEBUG,
    "sgx.allowed_files": "files that the host can change",
}
_WEAK_UNLESS = {
    "sgx.file_check_policy": (("strict",), "files that the host can supply"),
    "loader.log_level": (("none", "error"), "a log that tells the host secrets"),
}


class GramineRuntime(Runtime):
    name, title, space = "gramine", "Gramine", "gramine"
    model, owns_model = "gramine", True
    programs, tells_version = ("gramine-sgx", "gramine-direct"), True
    install = (
        "Install Gramine 1.8 or later: https://gramine.readthedocs.io/en/stable/installation.html"
    )
    setting_keys: ClassVar = {
        "edmm": "sgx.edmm_enable",
        "preheat": "sgx.preheat_enclave",
        "check_pointers": "libos.check_invalid_pointers",
        "enclave_bytes": "sgx.enclave_size",
        "stack_bytes": "sys.stack.size",
        "mock_yield": "sys.debug__mock_syscalls",
        "calling": "sgx.insecure__rpc_thread_num",
        "responders": "sgx.insecure__rpc_thread_num",
        "thread_slots": "sgx.max_threads",
    }
    hints: ClassVar = {
        "shared-memory": "For public data, map a file from an fs.mounts entry with "
        'type = "untrusted_shm".',
        "trusted-file-hashing": "One that the program checks itself can go in sgx.allowed_files, "
        "which is the gain shown.",
    }
    main_file, takes_secrets, suffixes = "{name}.manifest.template", True, ("*",)

    def backends(self) -> Mapping[str, type[Backend]]:
        from enclavelab.runtimes.gramine.running.direct import GramineDirect
        from enclavelab.runtimes.gramine.running.sgx import GramineSgx

        return {"gramine-sgx": GramineSgx, "gramine-direct": GramineDirect}

    def assignment(self, setting: str, value: int | bool) -> str | None:
        from enclavelab.profiles.sizing import manifest_size

        text = f'"{manifest_size(value)}"' if setting.endswith("bytes") else str(value).lower()
        if setting == "mock_yield":
            text = '[{ name = "sched_yield", return = 0 }]' if value else "[]"
        elif setting == "edmm" and value:
            # Without it, Gramine ends the program when it touches a page that is added lazily.
            text += " with sgx.use_exinfo = true"
        return (key := self.key(setting)) and f"{key} = {text}"

    def variable(self, name: str, text: str) -> str:
        return f'loader.env.{name} = "{text}"'

    def keys(self, settings: Settings, profiles: Sequence[Profile] = ()) -> dict[str, Value]:
        from enclavelab.runtimes.configuring.request import Request
        from enclavelab.runtimes.gramine.running.keys import chosen_keys
        from enclavelab.runtimes.gramine.writing.sizes import sizes

        keys = chosen_keys({}, settings, {})
        if profiles:
            keys |= {e.key: e.value for e in sizes(Request(profiles, settings), 0, None).entries}
        return {key: value for key, value in keys.items() if isinstance(value, int | str)}

    def settings_of(self, keys: Mapping[str, Value]) -> dict[str, Value]:
        from enclavelab.runtimes.gramine.running.keys import settings_of

        return settings_of(keys)

    def weakens(self, key: str, value: object) -> str | None:
        if key == "libos.check_invalid_pointers":
            return None if value else UNCHECKED
        if key in _WEAK_UNLESS:
            safe, risk = _WEAK_UNLESS[key]
            return None if str(value).lower() in safe else risk
        if value and (key in _WEAK_WHEN_ON or "insecure__" in key):
            return _WEAK_WHEN_ON.get(key, key)
        if value and key.startswith("loader.env.LD_") and key.endswith(".passthrough"):
            return "code that the host chooses"
        return None

    def draft(self, request: Request) -> Draft:
        from enclavelab.runtimes.gramine.writing.manifest import draft

        return draft(request)

    def read(self, path: Path | str, variables: Mapping[str, str] | None = None) -> RuntimeFile:
        from enclavelab.runtimes.gramine.manifest.reading import read_manifest

        return read_manifest(path, variables)

    def with_file(
        self, settings: Settings, file: RuntimeFile, *, calling_given: bool = False
    ) -> tuple[Settings, list[str]]:
        from enclavelab.runtimes.gramine.manifest.reading import Manifest
        from enclavelab.runtimes.gramine.manifest.settings import with_manifest

        assert isinstance(file, Manifest)
        return with_manifest(settings, file, calling_given=calling_given)

    def with_file_kinds(
        self, settings: Settings, file: RuntimeFile, profile: Profile
    ) -> tuple[Settings, list[str]]:
        from enclavelab.runtimes.gramine.manifest.reading import Manifest
        from enclavelab.runtimes.gramine.manifest.settings import with_file_kinds

        assert isinstance(file, Manifest)
        return with_file_kinds(settings, file, profile)

    def review(self, subject: Subject) -> Iterable[Finding]:
        from enclavelab.runtimes.gramine.checking.review import review

        return review(subject)


RUNTIME = GramineRuntime()
