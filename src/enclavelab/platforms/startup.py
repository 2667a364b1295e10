"""What passes before a protected program can start, apart from building an enclave."""

from enclavelab.core.units import PAGE_BYTES
from enclavelab.platforms.settings import Settings


def boot_seconds(settings: Settings, used_bytes: int = 0) -> float:
    """How much longer than a plain VM a guest takes to boot and accept its memory.

    With lazy acceptance that is only the `used_bytes` of the job, unless its run pays for them.
    """
    if settings.technology.has_enclave:
        return 0.0
    values = settings.values
    if not values.get("lazy_accept", True):
        accepted = values["guest_bytes"]
    else:
        accepted = 0 if values.get("fresh_guest") else used_bytes
    accept_ns = accepted / PAGE_BYTES * values.get("accept_page_ns", 0)
    return (values.get("boot_ns", 0) + accept_ns) / 1e9


def attestation_seconds(settings: Settings) -> float:
    """Producing the evidence for one attestation."""
    return settings.values.get("attest_ns", 0) / 1e9
