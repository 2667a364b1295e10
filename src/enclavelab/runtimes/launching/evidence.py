"""Whether this machine can build an enclave, and whether a process has one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.sgx import DRIVERS, this_sgx

DEVICES = tuple(map(Path, DRIVERS))


def enclave_device() -> Path | None:
    return next((path for path in DEVICES if path.exists()), None)


def require_device(backend: str) -> None:
    device = enclave_device()
    if device and os.access(device, os.R_OK | os.W_OK):
        return
    obstacle = this_sgx().obstacle
    cause = f" {obstacle.cause}" if obstacle else ""
    fix = obstacle.fix if obstacle else "`enclavelab doctor` says what is missing."
    raise BadInput(f"{backend} needs SGX.{cause}", f"{fix} Or use --on emulator.")


def maps_enclave(pids: Iterable[int], device: Path) -> bool:
    """An enclave's pages are a mapping of the device, which no simulation has."""
    ending = b" " + os.fsencode(device.resolve()) + b"\n"
    for pid in pids:
        with suppress(OSError):
            if ending in Path(f"/proc/{pid}/maps").read_bytes():
                return True
    return False
