"""What kind of virtual machine this is."""

from functools import partial
from pathlib import Path

from enclavelab.core.guest import hosted_kind, this_guest
from enclavelab.results.diagnosis import Check

_check = partial(Check, group="guest")
_HIDDEN = (
    "A VM on Hyper-V with no sign of TDX or SEV-SNP. A paravisor, as on Azure, can hide them: "
    "`sudo dmesg | grep 'Memory Encryption'` tells."
)


def guest_checks(root: Path) -> list[Check]:
    guest, check = this_guest(root), partial(_check, name="guest")
    if guest and guest.is_confidential:
        found = check(ok=True, detail=f"{guest.kind.upper()}, as {guest.sign} shows")
        attestation = partial(_check, name="attestation")
        if guest.device:
            return [found, attestation(ok=True, detail=guest.device)]
        driver = "tdx-guest" if guest.kind == "tdx" else "sev-guest"
        fix = f"Run `sudo modprobe {driver}`; in a container, pass its device in."
        return [found, attestation(ok=False, detail="Its device is not there.", fix=fix)]
    if guest and guest.may_be_hidden:
        return [check(ok=None, detail=_HIDDEN)]
    detail = "This VM shows no sign of TDX or SEV-SNP." if guest else "This is not a VM."
    if not guest and (hosted := hosted_kind(root)):
        detail = f"This is not a VM, but it can host {hosted.upper()} VMs."
    fix = "To measure one, run enclavelab inside a TDX or SEV-SNP VM."
    return [check(ok=False, detail=detail, fix=fix)]
