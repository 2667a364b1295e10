"""Telling the reader that the range is wide because the host is not known."""

from collections.abc import Iterator

from enclavelab.platforms import Settings
from enclavelab.platforms.hosts import FAST_CLOCK
from enclavelab.profiles.replays import Replays

# Clock reads are worth a warning if their OCALLs take this share of the CPU time at the high end.
_NOTICEABLE = 0.05


def of_host(settings: Settings, replays: Replays) -> Iterator[str]:
    if FAST_CLOCK not in settings.ends or not settings.values["sgx2"]:
        return
    low, high = replays.low.bill, replays.high.bill
    by_host = high.clock.ocalls - low.clock.ocalls
    by_host_ns = high.clock.added_ns * by_host / max(high.clock.ocalls, 1)
    if by_host_ns > _NOTICEABLE * (high.native_ns + sum(high.added.values())):
        yield (
            "The range is wide because the host is not known. The estimate reads the clock inside "
            "the enclave, but on Azure, Hyper-V or stock QEMU each read is an OCALL. Choose one "
            "with --host, such as --host bare-metal or --host azure."
        )
