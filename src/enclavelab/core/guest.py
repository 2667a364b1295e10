"""Whether this machine is a virtual one, and a confidential one, as its kernel tells it.

The signs are those of Linux 6.12. The flag `tdx_guest` is set by arch/x86/coco/tdx/tdx.c. The flag
`sev_snp` marks a host, and kernel/cpu/amd.c clears it in a guest, so SEV-SNP is known by the
devices that coco/sev/core.c and the driver virt/coco/sev-guest make only in such a guest.
"""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from enclavelab.core.machine import cpu_info, read_setting

GuestKind = Literal["plain", "tdx", "sev-snp"]

_ATTESTING: dict[GuestKind, str] = {"tdx": "/dev/tdx_guest", "sev-snp": "/dev/sev-guest"}
# These are there without the driver, and in a container.
_SNP_PATHS = ("/sys/devices/system/cpu/sev", "/sys/devices/platform/sev-guest")
_HOST_FLAGS: dict[str, GuestKind] = {"tdx_host_platform": "tdx", "sev_snp": "sev-snp"}


class Guest(NamedTuple):
    kind: GuestKind
    sign: str
    """What shows it."""
    device: str | None = None
    """Where a confidential guest asks for attestation, if that is there."""
    may_be_hidden: bool = False
    """On Hyper-V, a paravisor can run a confidential guest that has none of the signs."""

    @property
    def is_confidential(self) -> bool:
        return self.kind != "plain"


def this_guest(root: Path = Path("/")) -> Guest | None:
    """Of the machine whose /proc, /sys and /dev are under `root`. None on bare metal."""

    def present(*paths: str) -> str | None:
        return next((path for path in paths if os.path.exists(root / path[1:])), None)

    flags = _flags(root)
    if "tdx_guest" in flags:
        return Guest("tdx", "the processor's flag tdx_guest", present(_ATTESTING["tdx"]))
    if "hypervisor" not in flags:
        return None
    if sign := present(*_SNP_PATHS, _ATTESTING["sev-snp"]):
        return Guest("sev-snp", sign, present(_ATTESTING["sev-snp"]))
    on_hyper_v = read_setting(root / "sys/class/dmi/id/sys_vendor") == "Microsoft Corporation"
    return Guest("plain", "the processor's flag hypervisor", may_be_hidden=on_hyper_v)


def hosted_kind(root: Path = Path("/")) -> GuestKind | None:
    """The confidential guests that this machine's processor is set up to host."""
    flags = _flags(root)
    return next((kind for flag, kind in _HOST_FLAGS.items() if flag in flags), None)


def _flags(root: Path) -> list[str]:
    return cpu_info(root).get("flags", "").split()
