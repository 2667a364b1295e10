"""A load's number of clients, where it is only assumed."""

from collections.abc import Iterator

from enclavelab.core.units import counted
from enclavelab.profiles import Profile
from enclavelab.profiles.bill import Window

# With this many accepted for each that was open at once, the clients do not keep theirs.
_RECONNECTING = 10


def clients_are_assumed(profile: Profile, window: Window) -> bool:
    """The load gives no count, and more may have waited unseen for the server to accept them."""
    load, uses = profile.run.load, profile.totals.by_syscall
    accepted = sum(use.calls - use.errors for use in uses if use.name in ("accept", "accept4"))
    return (
        not (load and load.connections)
        and window.connections <= window.serving_threads
        and accepted >= _RECONNECTING * window.connections
    )


def of_clients(profile: Profile, window: Window | None) -> Iterator[str]:
    # It is one sentence, since a short screen may keep only the first.
    if window and window.requests and clients_are_assumed(profile, window):
        yield (
            f"The load is assumed to have {counted(window.connections, 'client')}: if it has more, "
            "set `connections` in the job's [load] and record again. The server had no more "
            "connections open at once, but others may have been waiting for it."
        )
