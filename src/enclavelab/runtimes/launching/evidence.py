"""What this machine's SGX allows, and whether a process has an enclave."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.sgx import DRIVERS, this_sgx
from enclavelab.core.units import PAGE_BYTES
from enclavelab.platforms import Settings

DEVICES = tuple(map(Path, DRIVERS))
# A limit must not end a run on a machine that is slower than any whose figures are known.
_MARGIN = 3


def enclave_device() -> Path | None:
    return next((path for path in DEVICES if path.exists()), None)


def require_device(backend: str) -> None:
    device = enclave_device()
    if device and os.access(device, os.R_OK | os.W_OK):
        return
    obstacle = this_sgx().obstacle
    cause = f" {obstacle.cause}" if obstacle else ""
    fix = obstacle.fix if obstacle else "`enclavelab doctor` says what is missing."
    instead = "Or use --on emulator. It takes no --manifest or --key."
    raise BadInput(f"{backend} needs SGX.{cause}", f"{fix} {instead}")


def maps_enclave(pids: Iterable[int], device: Path) -> bool:
    """An enclave's pages are a mapping of the device, which no simulation has."""
    ending = b" " + os.fsencode(device.resolve()) + b"\n"
    for pid in pids:
        with suppress(OSError):
            if ending in Path(f"/proc/{pid}/maps").read_bytes():
                return True
    return False


def with_this_epc(settings: Settings) -> Settings:
    """In place of the platform's, where the kernel tells it and the user has set none."""
    sgx = this_sgx()
    if sgx.device is None:
        return settings
    known = {"epc_bytes": float(sgx.epc_bytes)} if sgx.epc_bytes else {}
    return settings.with_measured(**known, sgx2=float(sgx.edmm))


def seconds_to_build(settings: Settings, enclave_bytes: int, enclaves: int) -> float:
    """At the very most: every page is added, and pushes another out of the EPC."""
    costs = settings.table("high")
    page_ns = costs["build_page_ns"] + costs["build_evict_ns"]
    return _MARGIN * enclaves * enclave_bytes / PAGE_BYTES * page_ns / 1e9
