"""Occlum: an instance is built from the job's files, and each run gets a fresh writable layer."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.files import write_text
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.fields import spelled
from enclavelab.runtimes.configuring.image import Image
from enclavelab.runtimes.launching.base import Prepared, RealRuntime
from enclavelab.runtimes.launching.imaged import idle_program, made_afresh, request_for, run_folder
from enclavelab.runtimes.launching.tools import run_tool
from enclavelab.runtimes.occlum import RUNTIME
from enclavelab.runtimes.occlum.bom import bom_text, further_commands
from enclavelab.runtimes.occlum.reading import OcclumYaml, read
from enclavelab.runtimes.occlum.writing import checked_image, configuration, limit_notes, sizes

_OPTIONAL_KEYS = (
    "resource_limits.init_num_of_threads",
    "resource_limits.user_space_max_size",
    "resource_limits.kernel_space_heap_max_size",
    "metadata.disable_log",
    *(f"feature.{key}" for key in ("amx", "pkru", "io_uring", "enable_edmm", "enable_posix_shm")),
)
# `--sgx-mode HW` does not undo an SGX_MODE=SIM that the user has exported.
_BUILD_ENV = {"SGX_MODE": "HW", "ENABLE_EDMM": "N"}


class Occlum(RealRuntime):
    """Builds an Occlum instance with `occlum` and `copy_bom`, signed with Occlum's published key.
    `--manifest` takes an `Occlum.json`, with the `image` folder beside it if there is one. `--key`
    takes names such as `resource_limits.user_space_size`.

    It follows Occlum 0.31's source, and has been run only against stand-ins.
    """

    tools = ("occlum", "copy_bom")
    install = RUNTIME.install
    settings_read = tuple(RUNTIME.setting_keys)
    failures: ClassVar = {
        r"Failed to enter the enclave": (
            "Occlum ran out of thread slots.",
            "Raise resource_limits.max_num_of_threads.",
        ),
        r"memory allocation of \d+ bytes failed": (
            "An allocation failed, most likely in Occlum's library OS.",
            "Raise resource_limits.kernel_space_heap_size, and in Rust user_space_size too.",
        ),
        r"Failed to create enclave with error code (0x\w+)": (
            r"Occlum could not create the enclave (error \1).",
            "Lower resource_limits.user_space_size, or check that you may use the SGX device.",
        ),
        r"NOT a valid entry point": (
            "Occlum does not allow this program to start.",
            "Add its path to entry_points.",
        ),
        r"ELF is not position-independent": (
            "Occlum runs only position-independent programs.",
            "Build it with -fPIE -pie.",
        ),
        r"version `(GLIBC_[\d.]+)' not found": (
            r"The program needs \1, which Occlum's glibc lacks.",
            "Build it in Occlum's own container image.",
        ),
        r"(?i)fork[^\n]*not implemented|cannot fork": (
            "The program forks, which Occlum does not support.",
            "Use threads, vfork or posix_spawn.",
        ),
        r"(?i)ENOMEM|cannot allocate memory|out of memory|bad_alloc|MemoryError": (
            "The program ran out of memory under Occlum.",
            "Raise resource_limits.user_space_size.",
        ),
        r"New brk address is too high": (
            "The program's heap outgrew what Occlum gives brk.",
            "Raise process.default_heap_size.",
        ),
    }

    def prepare(self, job: Job, progress: Progress) -> Prepared:
        own, idle = self.options.manifest, idle_program()
        program = os.path.normpath(job.executable())
        document = _own_document(own) if own else {}
        own_image = own.parent / "image" if own and (own.parent / "image").is_dir() else None
        warnings: tuple[str, ...] = ()
        variables: list[str] = []
        if own_image:
            image, program = Image([], []), _path_inside(own_image, Path(program))
        else:
            request = request_for(self, job, progress)
            image, variables = checked_image(request), [*request.env, *request.pass_env]
            document = document or configuration(request, sizes(request))
            warnings = tuple(note for note in limit_notes(request) if "fork" in note)
        self._set_keys(document)
        document["entry_points"].append(idle)
        if not (own_image and os.path.lexists(f"{own_image}{idle}")):
            image = replace(image, files=sorted({*image.files, idle}))
        cwd = os.path.realpath(job.cwd())
        bom, further = bom_text(image, cwd, variables), further_commands(image, cwd, "image")

        def make(folder: Path) -> list[Path | str]:
            progress("Building the Occlum instance")
            write_text(folder / "bom.yaml", bom)
            self._build(folder, document, further, own_image)
            return [*self.paths.values(), *image.files, *([own_image] if own_image else [])]

        recipe = [document, bom, further, own_image, self.paths]
        instance = cached("occlum", recipe, make) / "instance"
        run, file = [str(self.paths["occlum"]), "run"], read(instance / "Occlum.json")
        folder = run_folder()

        def fill() -> None:
            (folder / "build").symlink_to(instance / "build")
            for name in ("Occlum.json", ".__occlum_status", ".sgx_mode"):
                shutil.copy(instance / name, folder)
            for layer in ("mount", "initfs"):
                (folder / "run" / layer / "__ROOT").mkdir(parents=True)

        return Prepared(
            [*run, program, *job.command()[1:]],
            cwd=folder,
            probe=[*run, idle],
            warnings=warnings,
            enclave_bytes=file.enclave_bytes or 0,
            stage=lambda: made_afresh(folder, fill),
        )

    def in_enclave(self, log: str) -> bool:
        """Only a build for hardware is kept, and such a build has no simulation to fall back to."""
        return True

    def _set_keys(self, document: dict[str, Any]) -> None:
        tables = {name: table for name, table in document.items() if isinstance(table, dict)}
        known = [f"{name}.{key}" for name, table in tables.items() for key in table]
        for key, value in {**RUNTIME.keys(self.settings), **self.options.configuration}.items():
            if key not in (*known, *_OPTIONAL_KEYS):
                raise BadInput(
                    f"Occlum has no key '{key}'.", suggest(key, [*known, *_OPTIONAL_KEYS])
                )
            table, name = key.split(".", 1)
            document.setdefault(table, {})[name] = spelled(value)

    def _build(
        self, folder: Path, document: object, further: list[list[str]], own_image: Path | None
    ) -> None:
        """It is signed with Occlum's published key, so it is only for measuring."""
        folder.chmod(0o700)  # the image holds plain copies of the job's files
        instance, occlum = folder / "instance", self.paths["occlum"]
        write_text(folder / "Occlum.json", json.dumps(document, indent=2) + "\n")
        _checked(folder / "Occlum.json")
        run_tool([occlum, "new", "instance"], folder)
        shutil.copy(folder / "Occlum.json", instance)
        if own_image:
            shutil.rmtree(instance / "image")
            shutil.copytree(own_image, instance / "image", symlinks=True)
        run_tool([self.paths["copy_bom"], "--file", "../bom.yaml", "--root", "image"], instance)
        for command in further:
            run_tool(command, instance)
        run_tool([occlum, "build", "--sgx-mode", "HW"], instance, _BUILD_ENV)
        mode = instance / ".sgx_mode"
        if not (mode.is_file() and mode.read_text().strip() == "HW"):
            raise BadInput(
                "Occlum did not build the instance for hardware.",
                "Remove SGX_MODE from the environment file of Occlum's SDK.",
            )


def _checked(path: Path) -> dict[str, Any]:
    file = read(path)
    if isinstance(file, OcclumYaml):
        raise BadInput(f"{path} is for a preview of Occlum 1.0.", "Give an Occlum.json.")
    file.require_valid()
    return file.table


def _own_document(path: Path) -> dict[str, Any]:
    """Its host folders stay those of the folder that it is in."""
    document = _checked(path)
    for mount in document["mount"]:
        if mount.get("type") == "hostfs" and isinstance(mount.get("source"), str):
            mount["source"] = str(path.parent / mount["source"])
    return document


def _path_inside(image: Path, program: Path) -> str:
    if program.is_relative_to(image):
        return f"/{program.relative_to(image)}"
    for path in (str(program), f"/bin/{program.name}"):
        if os.path.lexists(f"{image}{path}"):
            return path
    raise BadInput(f"{image} holds no {program.name}.", f"Copy it into {image / 'bin'}.")


BACKEND = Occlum
