"""What this machine's SGX means for an enclave's size, and for the time to build it."""

from enclavelab.core.sgx import this_sgx
from enclavelab.core.units import PAGE_BYTES
from enclavelab.platforms import Settings

# A limit must not end a run on a machine that is slower than any whose figures are known.
_MARGIN = 3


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
