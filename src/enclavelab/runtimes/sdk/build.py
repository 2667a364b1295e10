"""Finding the SDK and the port's source, and making a checked and signed enclave of them."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import enclavelab
from enclavelab.core.cache import cache_folder, cached
from enclavelab.core.errors import BadInput
from enclavelab.core.files import write_text
from enclavelab.core.installation import bundled_folder
from enclavelab.core.units import first_few
from enclavelab.jobs import Progress
from enclavelab.runtimes.launching.tools import run_tool
from enclavelab.runtimes.sdk import MAIN_FILE, RUNTIME

_USUAL_SDK = "/opt/intel/sgxsdk"
_SIGNER = "bin/x64/sgx_sign"
_PORT = "ports/sgx-sdk"
_SOURCES = (_PORT, "crates/workloads", "Cargo.toml", "Cargo.lock")
# Intel's Software Developer's Manual, volume 3D, "Illegal Instructions Inside an Enclave", as
# objdump spells them. RDTSC and RDTSCP are legal from SGX2 on, but the port must run on SGX1.
_ILLEGAL = re.compile(
    r"cpuid|getsec|rdpmc|rdtscp?|sgdt|sidt|sldt|str|vmcall|vmfunc|syscall|sysenter|int|into|lar"
    r"|verr|verw|l[defgs]s|(in|out)(s?[bwl]?)|(iret|lcall|ljmp|lret)[wlq]?"
)
_FUNCTION = re.compile(r"[0-9a-f]+ <(.+)>:")
_INSTRUCTION = re.compile(r"\s*[0-9a-f]+:\t(?:(?:rep\w*|lock|data16|rex\S*) )*(\w+)")


@dataclass(frozen=True)
class Toolkit:
    sdk: Path
    source: Path
    """The top of enclavelab's source tree."""

    def link(self, mode: str, progress: Progress) -> Path:
        """A folder with the unsigned `enclave.so` and the host's `bridge.so`, for HW or SIM."""
        port = self.source / _PORT

        def make(folder: Path) -> list[Path]:
            progress("Building the SDK enclave")
            # Through the environment, and with no make of the user's above ours.
            env = {"SGX_SDK": str(self.sdk), "SGX_MODE": mode, "MAKEFLAGS": ""}
            env["CARGO_TARGET_DIR"] = str(cache_folder() / "sgx-sdk-cargo")
            run_tool(["make", "-f", port / "Makefile"], folder, env)
            check_image(folder)
            sdk_parts = [self.sdk / part for part in ("bin", "include", "lib64")]
            return [*sdk_parts, *(self.source / part for part in _SOURCES)]

        compilers = [run_tool([name, "--version"], port) for name in ("cargo", "cc")]
        return cached("sgx-sdk", [self.sdk, self.source, mode, compilers], make)

    def sign(self, linked: Path, configuration: str, progress: Progress) -> Path:
        """The image in `linked`, signed with the text of an Enclave.config.xml."""
        image, key, signed = linked / "enclave.so", _key(), "enclave.signed.so"

        def make(folder: Path) -> list[Path]:
            progress("Signing the enclave")
            write_text(folder / MAIN_FILE, configuration)
            files = ["-key", str(key), "-enclave", str(image), "-out", signed]
            fix = f"Correct --key, or your {MAIN_FILE}."
            run_tool([self.sdk / _SIGNER, "sign", *files, "-config", MAIN_FILE], folder, fix=fix)
            return [image, key]

        return cached("sgx-sdk-signed", [image, key, configuration], make) / signed


def find_toolkit() -> Toolkit:
    sdk = Path(os.environ.get("SGX_SDK") or _USUAL_SDK).absolute()
    if not os.access(sdk / _SIGNER, os.X_OK):
        raise BadInput(f"There is no SGX SDK in {sdk}.", RUNTIME.install)
    source = Path(os.environ.get("ENCLAVELAB_SOURCE") or bundled_folder()).absolute()
    if not all((source / part).exists() for part in _SOURCES):
        raise BadInput(
            f"sgx-sdk compiles the kernels from enclavelab's source, which is not in {source}.",
            f"Set ENCLAVELAB_SOURCE to a checkout or unpacked sdist of {enclavelab.__version__}.",
        )
    for path in (sdk, source, cache_folder()):
        if any(character in str(path) for character in " \t\n:$#%;'\"\\"):
            raise BadInput(f"make cannot build with the path {path}.", "Use a plainer one.")
    return Toolkit(sdk, source)


def _key() -> Path:
    """A throw-away key, of the size and exponent that SGX demands."""

    def make(folder: Path) -> list[Path]:
        run_tool(["openssl", "genrsa", "-out", folder / "key.pem", "-3", "3072"])
        return [folder / "key.pem"]

    return cached("keys", "sgx-sdk", make) / "key.pem"


def illegal_instructions(disassembly: str, exempt: Collection[str] = ()) -> list[tuple[str, str]]:
    """Each function and instruction, once, from `objdump -d --no-show-raw-insn`."""
    function, found = "", []
    for line in disassembly.splitlines():
        if start := _FUNCTION.match(line):
            function = start[1]
        elif (code := _INSTRUCTION.match(line)) and _ILLEGAL.fullmatch(code[1]):
            found.append((function, code[1].upper()))
    return [each for each in dict.fromkeys(found) if each[0] not in exempt]


def check_image(folder: Path) -> None:
    """Refuse an instruction that only the SDK's simulation runs, unless it is the SDK's own."""
    symbols = (folder / "sdk.symbols").read_text().splitlines()
    exempt = {line.partition(" ")[0] for line in symbols}
    found = illegal_instructions((folder / "enclave.listing").read_text(), exempt)
    if found:
        places = first_few([f"{code} in {function}" for function, code in found])
        raise BadInput(
            f"The enclave would fault on SGX hardware: {places}.",
            "Make it an OCALL, or fix the processor features that it asks for at compile time.",
        )
