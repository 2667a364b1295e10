"""What this machine has of SGX, as /proc, /sys and /dev tell it."""

import grp
import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from enclavelab.core.machine import cpu_info, read_setting

IN_KERNEL_DEVICE = "/dev/sgx_enclave"
IN_KERNEL_SINCE = (5, 11)
EDMM_SINCE = (6, 0)

Driver = Literal["in-kernel", "dcap", "out-of-tree"]
DRIVERS: dict[str, Driver] = {
    IN_KERNEL_DEVICE: "in-kernel",
    "/dev/sgx/enclave": "dcap",
    "/dev/isgx": "out-of-tree",
}
# Family 6 models of which some parts have SGX: Skylake to Ice Lake clients, Gemini Lake, Xeon E,
# and Xeon servers from Ice Lake on.
_SGX1_MODELS = (0x4E, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6, 0xA7)
_SGX2_MODELS = (0x7A, 0x7D, 0x7E, 0x6A, 0x6C, 0x8F, 0xCF, 0xAD, 0xAE, 0xAF)
_MODELS_WITH_SGX = _SGX1_MODELS + _SGX2_MODELS


class Obstacle(NamedTuple):
    """Why enclaves cannot run here."""

    id: Literal["cpu", "bios", "vm", "kernel", "driver", "permission", "noexec"]
    cause: str
    fix: str


@dataclass(frozen=True)
class Sgx:
    flags: frozenset[str]
    """The processor's flags, less those that the kernel turned off."""
    kernel: tuple[int, int]
    device: str | None
    driver: Driver | None
    epc_bytes: int | None
    """None where the kernel does not tell."""
    sgx2: bool | None
    """None where the kernel does not tell: /proc/cpuinfo has no flag for it."""
    obstacle: Obstacle | None

    @property
    def usable(self) -> bool:
        """Whether this user can start an enclave."""
        return self.obstacle is None

    @property
    def edmm(self) -> bool:
        """Whether an enclave is known to be able to add pages as it runs."""
        return bool(self.sgx2) and self.driver == "in-kernel" and self.kernel >= EDMM_SINCE


def this_sgx(root: Path = Path("/")) -> Sgx:
    """Look at the machine whose /proc, /sys and /dev are under `root`."""
    cpu = cpu_info(root)
    flags = frozenset(cpu.get("flags", "").split())
    release = re.match(r"(\d+)\.(\d+)", read_setting(root / "proc/sys/kernel/osrelease"))
    kernel = (int(release[1]), int(release[2])) if release else (0, 0)
    device = next((name for name in DRIVERS if os.path.exists(root / name[1:])), None)
    nodes = root.glob("sys/devices/system/node/node*/x86/sgx_total_bytes")
    epc = sum(int(size) for size in map(read_setting, nodes) if size.isdigit())
    return Sgx(
        flags=flags,
        kernel=kernel,
        device=device,
        driver=DRIVERS[device] if device else None,
        epc_bytes=epc or None,
        sgx2=_sgx2(cpu, flags) if device or "sgx" in flags else False,
        obstacle=_closed(root, device) if device else _absent(cpu, flags, kernel),
    )


def intel_model(cpu: Mapping[str, str]) -> int | None:
    """The model number of an Intel processor of family 6, from its /proc/cpuinfo fields."""
    intel = (cpu.get("vendor_id"), cpu.get("cpu family")) == ("GenuineIntel", "6")
    return int(cpu["model"]) if intel and cpu.get("model", "").isdigit() else None


def _sgx2(cpu: dict[str, str], flags: frozenset[str]) -> bool | None:
    if "sgx2" in flags:
        return True
    model = intel_model(cpu)
    if "sgx1" in flags or model in _SGX1_MODELS:
        return False
    return True if model in _SGX2_MODELS else None


def _absent(cpu: dict[str, str], flags: frozenset[str], kernel: tuple[int, int]) -> Obstacle:
    if "sgx" in flags and "sgx_lc" not in flags and kernel >= IN_KERNEL_SINCE:
        return Obstacle(
            "driver",
            "The processor has SGX but no flexible launch control, which Linux's driver needs.",
            "Unlock launch control in the BIOS if it offers that; else use a Xeon server from "
            "Ice Lake on.",
        )
    if "sgx" in flags and kernel >= IN_KERNEL_SINCE:
        return Obstacle(
            "driver",
            "The processor has SGX, but there is no /dev/sgx_enclave.",
            "In a container, add --device /dev/sgx_enclave; else boot a kernel with "
            "CONFIG_X86_SGX=y.",
        )
    intel_guest = "hypervisor" in flags and cpu.get("vendor_id") == "GenuineIntel"
    if "sgx" not in flags and intel_model(cpu) not in _MODELS_WITH_SGX and not intel_guest:
        return Obstacle(
            "cpu",
            "This processor has no SGX.",
            "Use a Xeon server from Ice Lake on, or a cloud machine with SGX.",
        )
    if "sgx" not in flags and "hypervisor" in flags:
        return Obstacle(
            "vm",
            "This virtual machine is given no SGX.",
            "Choose a machine type with SGX, or give the guest an EPC (QEMU: sgx-epc).",
        )
    if kernel < IN_KERNEL_SINCE:
        return Obstacle(
            "kernel", "This kernel is older than the SGX driver.", "Boot Linux 5.11 or later."
        )
    return Obstacle(
        "bios",
        "Processors of this kind can have SGX, but it is off: most likely in the BIOS.",
        "Set SGX to Enabled in the BIOS; `sudo dmesg | grep -i sgx` gives the kernel's reason.",
    )


def _closed(root: Path, device: str) -> Obstacle | None:
    path = root / device[1:]
    try:
        os.close(os.open(path, os.O_RDWR | os.O_NONBLOCK))
    except OSError as error:
        cause = f"This user cannot open {device}: {error.strerror}."
        return Obstacle("permission", cause, _how_to_open(path, device))
    mounts = [line.split() for line in read_setting(root / "proc/mounts").splitlines()]
    options = [mount[3].split(",") for mount in mounts if mount[1:2] == ["/dev"]]
    if options and "noexec" in options[-1]:
        return Obstacle(
            "noexec",
            "/dev is mounted noexec, so an enclave's code cannot be mapped.",
            "Run `sudo mount -o remount,exec /dev`.",
        )
    return None


def _how_to_open(path: Path, device: str) -> str:
    status = path.stat()
    groups = {group.gr_gid: group.gr_name for group in grp.getgrall()}
    if status.st_gid and status.st_mode & stat.S_IWGRP and status.st_gid in groups:
        return f"Run `sudo usermod -aG {groups[status.st_gid]} $USER`, then log in again."
    return f"Give a group of yours read and write access to {device}, with a udev rule."
