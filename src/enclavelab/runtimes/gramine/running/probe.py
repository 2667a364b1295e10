"""The same enclave around a program that ends at once, to time start-up by."""

import struct
from copy import deepcopy
from pathlib import Path

from enclavelab.core.cache import cached
from enclavelab.runtimes.gramine.running.document import Document, get, put

_GUEST_PATH = "/enclavelab-probe"
_EXIT = bytes.fromhex("31ff b8e7000000 0f05")  # xor edi, edi; mov eax, exit_group; syscall
_BASE, _HEADER_BYTES, _SEGMENT_BYTES = 0x400000, 64, 56


def probe_of(document: Document) -> Document:
    uri, probe = f"file:{_program()}", deepcopy(document)
    for key in ("argv", "argv_src_file", "insecure__use_cmdline_argv", "log_file"):
        put(probe, f"loader.{key}", None)
    if get(probe, "sgx.profile"):  # Like the log, it is a file that the probe would write.
        put(probe, "sgx.profile", None)
    put(probe, "libos.entrypoint", _GUEST_PATH)
    put(probe, "fs.mounts", [*get(probe, "fs.mounts", []), {"path": _GUEST_PATH, "uri": uri}])
    put(probe, "sgx.trusted_files", [*get(probe, "sgx.trusted_files", []), {"uri": uri}])
    return probe


def _program() -> Path:
    """It needs no library, so it runs whatever the manifest mounts."""
    start = _HEADER_BYTES + _SEGMENT_BYTES
    size = start + len(_EXIT)
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHH", 2, 62, 1, _BASE + start, _HEADER_BYTES, 0, 0, _HEADER_BYTES, _SEGMENT_BYTES
    )
    header += struct.pack("<4H", 1, 0, 0, 0)  # one segment, and no sections
    readable_code = struct.pack("<II6Q", 1, 5, 0, _BASE, _BASE, size, size, 4096)
    image = header + readable_code + _EXIT

    def make(folder: Path) -> list[Path]:
        (folder / "probe").write_bytes(image)
        (folder / "probe").chmod(0o755)
        return [folder / "probe"]

    return cached("probes", image.hex(), make) / "probe"
