"""What not knowing the host does to the range, and telling the reader so."""

from collections.abc import Iterator

from enclavelab.platforms import Settings
from enclavelab.platforms.hosts import FAST_CLOCK
from enclavelab.profiles.replays import Replays
from enclavelab.results.prediction import Slowdown

# Clock reads are worth a warning if their OCALLs take this share of the CPU time at the high end.
_NOTICEABLE = 0.05


def of_host(settings: Settings, replays: Replays) -> Iterator[str]:
    if _slow_clock_share(settings, replays) > _NOTICEABLE:
        yield (
            "The range is wide because the host is not known: name it with --host. The estimate "
            "reads the clock inside the enclave, as with --host bare-metal. On Azure, Hyper-V or "
            "stock QEMU each read leaves the enclave, as with --host azure."
        )


def high_on_any_host(again: Slowdown, settings: Settings, replays: Replays) -> float:
    """The high end of another recording's estimate, if the host may have the slow clock."""
    share = _slow_clock_share(settings, replays)
    if not share or again.estimate <= 1:
        return again.high
    slow_estimate = again.estimate / (1 - share)
    return 1 + (slow_estimate - 1) * (again.high - 1) / (again.estimate - 1)


def _slow_clock_share(settings: Settings, replays: Replays) -> float:
    """Of the high end's CPU time, what goes on OCALLs that a host with a fast clock would save."""
    if FAST_CLOCK not in settings.ends or not settings.values["sgx2"]:
        return 0
    low, high = replays.low.bill, replays.high.bill
    if high.clock.ocalls <= low.clock.ocalls:
        return 0
    saved_ns = high.clock.added_ns * (1 - low.clock.ocalls / high.clock.ocalls)
    return saved_ns / (high.native_ns + sum(high.added.values()))
