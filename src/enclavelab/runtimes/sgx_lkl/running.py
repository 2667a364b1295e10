"""SGX-LKL, with its Open Enclave launcher or its legacy one. Each run gets a copy of the disk."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any, ClassVar

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text, write_text
from enclavelab.core.programs import SYSTEM_PATH
from enclavelab.core.units import MIB, PAGE_BYTES, parse_size
from enclavelab.jobs import Job, Progress
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.runtimes.backend import Options
from enclavelab.runtimes.configuring.image import image_of, uses_glibc
from enclavelab.runtimes.configuring.variables import chosen_variables, read_variables
from enclavelab.runtimes.launching.base import Prepared, RealRuntime
from enclavelab.runtimes.launching.imaged import idle_program, made_afresh, request_for, run_folder
from enclavelab.runtimes.launching.tools import find_tool, run_tool
from enclavelab.runtimes.sgx_lkl import MAIN_FILE, RUNTIME
from enclavelab.runtimes.sgx_lkl.writing import sizes

_LAUNCHER, _LEGACY = "sgx-lkl-run-oe", "sgx-lkl-run"
_TAP_FIX = "Make a TAP device, name it in SGXLKL_TAP, and give the job the host 10.0.1.1."
_MOUNT_POINTS = ("/dev", "/mnt", "/proc", "/run", "/sys", "/tmp")
_SPARE_BYTES = 64 * MIB
_BYTES_PER_FILE = 16384
"""mke2fs makes an inode for each so many bytes."""


class SgxLkl(RealRuntime):
    """Runs the job from an ext4 image, with `mke2fs` and a debug build of `sgx-lkl-run-oe` or
    `sgx-lkl-run`. `--manifest` takes a file of variables or an enclave's `.json`, and `SGXLKL_HD`
    names a disk of your own, which is copied for each run. For a server, name a TAP device in
    `SGXLKL_TAP`, and give the job the host 10.0.1.1. `sgx-lkl-run` also needs a signing key in
    `SGXLKL_KEY`.

    It follows the source of SGX-LKL's branches `oe_port` and `legacy`. Only making the disk has
    been run for real, and the rest against stand-ins.
    """

    install = RUNTIME.install
    settings_read = tuple(RUNTIME.setting_keys)
    failures: ClassVar = {
        r"Not enough TCS": (
            "SGX-LKL has fewer thread slots than enclave threads.",
            "Lower SGXLKL_ETHREADS, or build SGX-LKL with a larger NUM_TCS.",
        ),
        r"Heap size but no enclave signing key": (
            "SGX-LKL must sign its enclave again to change the heap.",
            "Set SGXLKL_KEY to a key, such as build/config/enclave_debug.key in its checkout.",
        ),
        r"Could not initialise enclave|Failed to open SGX device": (
            "SGX-LKL could not create the enclave.",
            "Lower SGXLKL_HEAP, or install the SGX driver that this SGX-LKL was written for.",
        ),
        r"Tap device \S+ unavailable|TUN network device unavailable": (
            "SGX-LKL could not open its network device.",
            _TAP_FIX,
        ),
        r"Error relocating|Error loading shared library": (
            "SGX-LKL could not link the program.",
            "Use a build against musl, with its libraries on the disk.",
        ),
        r"(?i)not enough heap|cannot allocate memory|out of memory|bad_alloc|MemoryError": (
            "The program ran out of memory under SGX-LKL.",
            "Raise SGXLKL_HEAP.",
        ),
        r"did not listen on (127\.|localhost)": (
            "The server could not be reached: SGX-LKL has a network of its own.",
            _TAP_FIX,
        ),
    }

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        self._legacy = not shutil.which(_LAUNCHER) and bool(shutil.which(_LEGACY))
        self._launcher = find_tool(_LEGACY if self._legacy else _LAUNCHER, self.install)
        super().__init__(name, settings, options)
        self._version = run_tool([self._launcher, "--version"])
        if re.search(r"(?<!NON-)RELEASE", self._version):
            raise BadInput(
                f"{self._launcher} is a release build, which takes no job from its command line.",
                "Build SGX-LKL without RELEASE=true.",
            )

    def prepare(self, job: Job, progress: Progress) -> Prepared:
        own, warnings = self.options.manifest, []
        variables: dict[str, str] = {}
        enclave: dict[str, Any] = {}
        if own and own.suffix == ".json":
            enclave = self._own_enclave(own)
        elif own:
            variables = read_variables(own)
        chosen = chosen_variables(self, RUNTIME, "SGXLKL_")
        own_disk = (job.environment() | variables | chosen).get("SGXLKL_HD")
        if own_disk:
            disk = job.cwd() / own_disk
            if not disk.is_file():
                raise BadInput(f"There is no disk image {disk}.", "Correct SGXLKL_HD.")
        if not (own and own_disk):
            request = request_for(self, job, progress)
            if not own:
                variables = {each.key: each.value for each in sizes(request).values}
            if not own_disk:
                disk = _disk_for(request.profiles[0], progress)
                if uses_glibc(request.profiles):
                    warnings.append("The program uses glibc, which SGX-LKL does not support.")
        variables |= chosen
        variables.pop("SGXLKL_HD", None)
        heap = parse_size(variables.get("SGXLKL_HEAP") or "0")
        if not self._legacy:
            if variables.pop("SGXLKL_HEAP", None):
                pages = -(-heap // PAGE_BYTES)
                enclave.setdefault("image_sizes", {})["num_heap_pages"] = pages
            if cwd := variables.get("SGXLKL_CWD"):
                enclave["cwd"] = cwd
            if idle := [n for n in ("sthreads", "sspins", "ssleep") if RUNTIME.key(n) in chosen]:
                warnings.append(f"{_LAUNCHER} has no syscall threads, and ignores {idle[0]}.")
        folder = run_folder()
        flags = [] if self._legacy else ["--hw-debug", f"--enclave-config={folder / MAIN_FILE}"]
        start = [str(self._launcher), *flags, str(folder / "disk.img")]

        def fill() -> None:
            write_text(folder / MAIN_FILE, json.dumps(enclave))
            # The launcher looks for those of dm-verity beside the disk.
            for suffix in ("", ".roothash", ".hashoffset"):
                if os.path.exists(source := f"{disk}{suffix}"):
                    copy = folder / f"disk.img{suffix}"
                    run_tool(["cp", "--reflink=auto", "--no-preserve=mode", source, copy])

        return Prepared(
            [*start, os.path.normpath(job.executable()), *job.command()[1:]],
            variables,
            unset=["SGXLKL_HD"],
            probe=[*start, idle_program()],
            warnings=tuple(warnings),
            enclave_bytes=heap,
            stage=lambda: made_afresh(folder, fill),
        )

    def in_enclave(self, log: str) -> bool | None:
        """The legacy launcher is built for one mode. In the other, the flag overrides any file."""
        if "Simulation Mode" in self._version or "[SOFTWARE DEBUG]" in log:
            return False
        return True if re.search(r"Hardware Mode|SGX-LKL \(OE\)", self._version) else None

    def _own_enclave(self, path: Path) -> dict[str, Any]:
        if self._legacy:
            raise BadInput(f"{_LEGACY} reads no {path.name}.", "Give a file of its variables.")
        fix = "Give an enclave configuration, or a file of variables."
        try:
            enclave = json.loads(read_text(path, "JSON"))
        except json.JSONDecodeError as error:
            raise BadInput(f"{path}, line {error.lineno}: not valid JSON.", fix) from error
        if not (isinstance(enclave, dict) and isinstance(enclave.get("image_sizes", {}), dict)):
            raise BadInput(f"{path} is not an enclave configuration.", fix)
        return enclave


def _disk_for(profile: Profile, progress: Progress) -> Path:
    """An ext4 image, with room for twice its files and what it wrote. Making it needs no root."""
    mke2fs = shutil.which("mke2fs", path=SYSTEM_PATH) or find_tool("mke2fs", "Install e2fsprogs.")
    image = image_of([profile])
    files, folders = sorted({*image.files, idle_program()}), [*_MOUNT_POINTS, *image.folders]
    written = sum(use.bytes_written + _BYTES_PER_FILE for use in profile.files if use.written)
    held = sum(os.path.getsize(path) + _BYTES_PER_FILE for path in files)
    size = 1 << (2 * (held + written) + _SPARE_BYTES).bit_length()

    def make(folder: Path) -> list[str]:
        progress("Building the disk image")
        folder.chmod(0o700)
        root = folder / "root"
        for path in (*folders, *map(os.path.dirname, files)):
            os.makedirs(f"{root}{path}", exist_ok=True)
        for path in files:
            shutil.copy2(path, f"{root}{path}")
        run_tool([mke2fs, "-q", "-t", "ext4", "-d", "root", "disk.img", f"{size // MIB}M"], folder)
        shutil.rmtree(root)
        return files

    return cached("disks", [files, folders, size], make) / "disk.img"


BACKEND = SgxLkl
