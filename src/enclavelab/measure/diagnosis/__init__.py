"""What this machine has for enclavelab, and how to get what is missing."""

from pathlib import Path
from typing import get_args

from enclavelab.core.errors import BadInput
from enclavelab.core.guest import this_guest
from enclavelab.core.machine import this_machine
from enclavelab.core.sgx import this_sgx
from enclavelab.measure.diagnosis.guest import guest_checks
from enclavelab.measure.diagnosis.hardware import machine_checks, nearest_platform, sgx_checks
from enclavelab.measure.diagnosis.software import program_checks, software_trials
from enclavelab.measure.diagnosis.trials import run_trials
from enclavelab.platforms import resolve_settings
from enclavelab.results.diagnosis import Diagnosis, Group, SgxSupport

_LONGEST_TIMEOUT = 3600


def diagnose(*, timeout: float = 10, root: Path = Path("/")) -> Diagnosis:
    """What this machine has. Whatever is missing or broken is a failed check, never an error.

    Checks that run a program are given up after `timeout` seconds. What is only read comes from
    the /proc, /sys and /dev under `root`; what is tried is always tried on this machine.

    The result's `usable_backends` names the backends that work, and its `check(group, name)` gives
    one check.
    """
    if not 0 < timeout <= _LONGEST_TIMEOUT:
        raise BadInput(
            f"--timeout cannot be {timeout:g}.",
            f"Give seconds, above 0 and at most {_LONGEST_TIMEOUT}.",
        )
    sgx, guest, platform = this_sgx(root), this_guest(root), nearest_platform(root)
    checks = [
        *sgx_checks(sgx, platform),
        *guest_checks(root),
        *run_trials(software_trials(), timeout),
        *machine_checks(root),
        *program_checks(),
    ]
    support = {name: getattr(sgx, name) for name in SgxSupport.model_fields}
    support["obstacle"] = sgx.obstacle and sgx.obstacle.id
    return Diagnosis(
        machine=this_machine(),
        settings=resolve_settings(platform=platform),
        sgx=SgxSupport(**support),
        guest=guest.kind if guest else None,
        nearest_platform=platform,
        checks=sorted(checks, key=lambda check: get_args(Group).index(check.group)),
    )
