"""Whether this machine can build an enclave, and whether a process has one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput

DEVICES = (Path("/dev/sgx_enclave"), Path("/dev/sgx/enclave"), Path("/dev/isgx"))


def enclave_device() -> Path | None:
    return next((path for path in DEVICES if path.exists()), None)


def require_device(backend: str) -> None:
    device = enclave_device()
    if device is None:
        raise BadInput(
            f"{backend} needs SGX, and this machine has no /dev/sgx_enclave.",
            "Enable SGX in the firmware, under Linux 5.11 or later; or use --on emulator.",
        )
    if not os.access(device, os.R_OK | os.W_OK):
        raise BadInput(f"You may not use {device}.", "Join the group that owns it, usually sgx.")


def maps_enclave(pids: Iterable[int], device: Path) -> bool:
    """An enclave's pages are a mapping of the device, which no simulation has."""
    ending = b" " + os.fsencode(device.resolve()) + b"\n"
    for pid in pids:
        with suppress(OSError):
            if ending in Path(f"/proc/{pid}/maps").read_bytes():
                return True
    return False
