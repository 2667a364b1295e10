"""Gramine, a library OS that gives each process an enclave of its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from enclavelab.runtimes.gramine.keys import (
    BY_SETTING,
    RESPONDERS,
    SLOTS,
    weakness,
    with_companions,
)
from enclavelab.runtimes.interface import Runtime

if TYPE_CHECKING:
    from enclavelab.core.errors import BadInput
    from enclavelab.jobs.fields import Value
    from enclavelab.jobs.root import Root
    from enclavelab.platforms import Settings
    from enclavelab.profiles import Profile
    from enclavelab.profiles.sizing import ThreadNeed
    from enclavelab.profiles.trial import FileRules
    from enclavelab.results.finding import Finding
    from enclavelab.runtimes.backend import Backend
    from enclavelab.runtimes.configuring.request import Draft, Request
    from enclavelab.runtimes.reading.configuration import RuntimeFile
    from enclavelab.runtimes.subject import Subject

_KEYS = BY_SETTING | {"calling": RESPONDERS, "thread_slots": SLOTS}


class GramineRuntime(Runtime):
    name, title, release = "gramine", "Gramine", "1.9"
    model, owns_model = "gramine", True
    programs, tells_version = ("gramine-sgx", "gramine-direct"), True
    install = (
        "Install Gramine 1.8 or later: https://gramine.readthedocs.io/en/stable/installation.html"
    )
    setting_keys: ClassVar = {name: key.name for name, key in _KEYS.items()}
    hints: ClassVar = {
        "trusted-file-hashing": "One that the program checks itself can go in sgx.allowed_files, "
        "which gives the predicted gain.",
        "fork": "If the children are not needed, as when a library only probes the system, "
        "sys.disallow_subprocesses = true makes fork fail at once.",
        "fork: forbidden": "Remove sys.disallow_subprocesses, unless the program does without "
        "them.",
        "libos-contention": "That is not SGX: gramine-direct shows it too, and exitless calls do "
        "not help.",
        "libos-contention: risk": _KEYS["check_pointers"].risk,
        "raw-syscalls: program": "Go's own compiler always bypasses it; gccgo does not.",
        "raw-syscalls: libgomp": "Use the patched libgomp that Gramine can build, or LLVM's or "
        "Intel's OpenMP.",
        "small-io: risk": "(CVE-2022-21233); Gramine calls it insecure",
    }
    finding_keys: ClassVar = {
        **dict.fromkeys(("epc-paging", "fork", "startup"), _KEYS["enclave_bytes"].name),
        "edmm-churn": _KEYS["edmm"].name,
        "trusted-file-hashing": "sgx.trusted_files",
        "encrypted-file-io": "fs.mounts",
        "libos-contention": _KEYS["check_pointers"].name,
        "yield-loop": _KEYS["mock_yield"].name,
    }
    glibc_malloc = takes_images = True
    trial_rules, confirms_on = "gramine", "gramine-direct"
    settled_by_trial = ("uncovered-files", "written-trusted", "arguments")
    main_file, takes_secrets, suffixes = "{name}.manifest.template", True, ("*",)

    def backends(self) -> Mapping[str, type[Backend]]:
        from enclavelab.runtimes.gramine.running.backend import GramineDirect
        from enclavelab.runtimes.gramine.running.sgx import GramineSgx

        return {"gramine-sgx": GramineSgx, "gramine-direct": GramineDirect}

    def unconfirmable(self, file: RuntimeFile, profile: Profile) -> str | None:
        from enclavelab.runtimes.gramine.checking.confirming import unconfirmable

        return unconfirmable(file, profile)

    def refuses_device(self, device: str) -> str | None:
        from enclavelab.core.sgx import IN_KERNEL_DEVICE

        if device == IN_KERNEL_DEVICE:
            return None
        return f"Gramine 1.9 opens only {IN_KERNEL_DEVICE}, so it cannot use {device}."

    def assignment(self, setting: str, value: int | bool) -> str | None:
        from enclavelab.runtimes.gramine.writing.template import literal

        if not (key := _KEYS.get(setting)):
            return None
        written = key.written(value)
        keys = with_companions({key.name: [] if written is None else written})
        return " with ".join(f"{name} = {literal(each)}" for name, each in keys.items())

    def variable(self, name: str, text: str) -> str:
        return f'loader.env.{name} = "{text}"'

    def planned_bytes(self, settings: Settings, profile: Profile, single_arena: bool) -> int:
        from enclavelab.runtimes.gramine.writing.sizes import sizes

        return sizes(settings, [profile], 0, "1" if single_arena else "").least_bytes

    def keys(
        self, settings: Settings, profiles: Sequence[Profile] = (), threads: int = 0
    ) -> dict[str, Value]:
        from enclavelab.runtimes.gramine.running.document import chosen_keys
        from enclavelab.runtimes.gramine.writing.manifest import choice_keys

        keys = (
            choice_keys(settings, profiles, threads) if profiles else chosen_keys({}, settings, {})
        )
        return {key: value for key, value in keys.items() if isinstance(value, int | str)}

    def slot_shortage(
        self, need: ThreadNeed, settings: Settings, file: RuntimeFile | None = None
    ) -> Finding | None:
        from enclavelab.runtimes.gramine.checking.sizes import slot_shortage

        return slot_shortage(need, settings, file)

    def most_slots(self, settings: Settings) -> float:
        from enclavelab.runtimes.gramine.writing.sizes import most_slots

        return most_slots(settings)

    def enough_responders(self, threads: int) -> int:
        from enclavelab.profiles.sizing import enough_responders

        return enough_responders(threads)

    def settings_of(self, keys: Mapping[str, Value]) -> dict[str, Value]:
        from enclavelab.jobs.fields import spelled

        scalars = {name: key.name for name, key in BY_SETTING.items() if key.default != ()}
        found = {name: keys[key] for name, key in scalars.items() if key in keys}
        if spelled(found.get("responders")):
            found["calling"] = "exitless"
        elif found.pop("responders", None) is not None:
            found["calling"] = "exit"
        return found

    def weakens(self, key: str, value: object) -> str | None:
        return weakness(key, value)

    def lost_data(self, profiles: Sequence[Profile], files: FileRules) -> BadInput | None:
        from enclavelab.runtimes.gramine.writing.sharing import lost_data

        return lost_data(profiles, files.kinds)

    def too_large(self, profiles: Sequence[Profile], settings: Settings) -> BadInput | None:
        from enclavelab.runtimes.configuring.request import Request
        from enclavelab.runtimes.gramine.writing.fixes import with_fixes
        from enclavelab.runtimes.gramine.writing.sizes import sizes

        return sizes(settings, with_fixes(Request(profiles, settings))[0].profiles, 0).too_large

    def unsuited(self, profiles: Sequence[Profile]) -> Finding | None:
        from enclavelab.runtimes.gramine.writing.libc import choose

        return choose(profiles).finding if profiles[0].root.is_image else None

    def mocking(self, syscalls: Sequence[str]) -> str:
        mocks = ", ".join(f'{{ name = "{name}", return = 0 }}' for name in syscalls)
        return f"{_KEYS['mock_yield'].name} = [{mocks}]"

    def draft(self, request: Request) -> Draft:
        from enclavelab.runtimes.gramine.writing.manifest import draft

        return draft(request)

    def read(self, path: Path | str, variables: Mapping[str, str] | None = None) -> RuntimeFile:
        from enclavelab.runtimes.gramine.manifest.reading import read_manifest

        return read_manifest(path, variables)

    def with_file(self, settings: Settings, file: RuntimeFile) -> tuple[Settings, list[str]]:
        from enclavelab.runtimes.gramine.manifest.reading import Manifest
        from enclavelab.runtimes.gramine.manifest.settings import with_manifest

        assert isinstance(file, Manifest)
        return with_manifest(settings, file)

    def with_file_kinds(
        self, settings: Settings, file: RuntimeFile, profile: Profile
    ) -> tuple[Settings, list[str]]:
        from enclavelab.runtimes.gramine.manifest.reading import Manifest
        from enclavelab.runtimes.gramine.manifest.settings import with_file_kinds

        assert isinstance(file, Manifest)
        return with_file_kinds(settings, file, profile)

    def file_errors(
        self, file: RuntimeFile, cwd: str | None = None, root: Root | None = None
    ) -> list[Finding]:
        from enclavelab.jobs.root import HOST
        from enclavelab.runtimes.gramine.checking.refusals import refusals
        from enclavelab.runtimes.gramine.manifest.reading import Manifest

        assert isinstance(file, Manifest)
        return refusals(file, cwd, root or HOST)

    def review(self, subject: Subject) -> Iterable[Finding]:
        from enclavelab.runtimes.gramine.checking.review import review

        return review(subject)


RUNTIME = GramineRuntime()
