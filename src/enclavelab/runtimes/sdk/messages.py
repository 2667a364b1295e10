"""Reading what ports/sgx-sdk/bridge.c prints."""

import re
from collections import Counter

from enclavelab.core.errors import JobFailed
from enclavelab.runtimes.backend import Totals

BANNERS = (r"^sgx-sdk: (created an enclave|switchless \w+ processed)",)
_MODE = re.compile(r"^sgx-sdk: created an enclave in mode (\w+)", re.MULTILINE)
_WORKERS = re.compile(r"^sgx-sdk: switchless (\w+) processed=(\d+) missed=(\d+)", re.MULTILINE)
# A few calls can all find their worker asleep by chance.
_ENOUGH_CALLS = 1000
_MORE_TIME = "Give the workers idle cores, or raise retries_before_fallback."

FAILURES = {
    r"sgx-sdk: .* status 0x1003": (
        "The enclave ran out of thread slots (SDK error 0x1003).",
        "Raise TCSNum. Each calling thread and each trusted switchless worker takes one.",
    ),
    r"sgx-sdk: (the kernel gave up: memory allocation|an ECALL failed with status 0x0003)": (
        "The enclave's heap is full.",
        "Raise HeapMaxSize.",
    ),
    r"sgx-sdk: .* status 0x1009": (
        "A thread overran its stack in the enclave (SDK error 0x1009).",
        "Raise StackMaxSize.",
    ),
    r"sgx-sdk: creating the enclave failed with status (0x0003|0x2005)": (
        r"There is not enough memory for the enclave (SDK error \1).",
        "Lower HeapMaxSize, or choose a smaller size.",
    ),
    r"sgx-sdk: creating the enclave failed with status (0x\w+)": (
        r"The SDK could not create the enclave (error \1).",
        "sgx_error.h explains the number. --key SGX_MODE=SIM runs without SGX.",
    ),
    r"cannot load the SDK's bridge: libsgx_urts\.so": (
        "The SGX platform software is missing.",
        "Install libsgx-urts, or give --key SGX_MODE=SIM.",
    ),
    r"sgx-sdk: the switchless workers took no call": (
        "The SDK's switchless workers never took a call.",
        f"Check that TCSNum is above num_tworkers. {_MORE_TIME}",
    ),
}


def modes(log: str) -> set[str]:
    """HW or SIM, for the enclaves that were created."""
    return set(_MODE.findall(log))


def switchless_totals(log: str) -> Totals:
    """The workers' statistics. Raises JobFailed if the run was switchless in name only."""
    counts: Counter[str] = Counter()
    for kind, processed, missed in _WORKERS.findall(log):
        counts[f"switchless_{kind}"] += int(processed)
        counts[f"fallback_{kind}"] += int(missed)
    warnings = []
    for kind, name in (("ecalls", "ECALLs"), ("ocalls", "OCALLs")):
        taken, missed = counts[f"switchless_{kind}"], counts[f"fallback_{kind}"]
        if not taken and missed >= _ENOUGH_CALLS:
            raise JobFailed(
                f"All {missed:,} switchless {name} fell back to ordinary ones.", _MORE_TIME
            )
        if missed > taken:
            warnings.append(f"Most switchless {name} fell back to ordinary ones. {_MORE_TIME}")
    return Totals(counts=dict(counts), warnings=tuple(warnings))
