"""Whether a program's netlink sockets are only those of glibc's getaddrinfo.

That asks the kernel which kinds of address the machine has. If it cannot, it assumes both IPv4 and
IPv6 and carries on, as it does under gramine-direct. getifaddrs and if_nameindex fail instead.
"""

import socket
from itertools import takewhile

from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.stacks import priced_uses, stack_table
from enclavelab.profiles.trial import Refusal
from enclavelab.profiles.workers import working

_NETLINK = "socket-netlink"
# The top byte of a socket call's detail is its family.
_FAMILY_SHIFT = 24


def is_only_lookups(refusal: Refusal, profile: Profile, settings: Settings) -> bool:
    """False if the profile's stacks do not account for every such call."""
    if refusal.id != _NETLINK:
        return False
    with working() as workers:
        if not (table := stack_table(profile)):
            return False
        uses = workers.once(
            ("netlink", workers.identity(profile)),
            lambda: [
                use
                for use in priced_uses(profile, settings, True, workers.check)
                if use.event == "socket" and use.detail >> _FAMILY_SHIFT == socket.AF_NETLINK
            ],
        )

    def is_lookup(stack: int) -> bool:
        frames = (table.frames[at] for at in table.stacks[stack])
        in_glibc = takewhile(lambda frame: frame.module.startswith(("libc.", "libc-")), frames)
        return any(frame.name.endswith("getaddrinfo") for frame in in_glibc)

    is_all_seen = round(sum(use.calls for use in uses)) >= refusal.count
    return is_all_seen and all(is_lookup(use.stack) for use in uses)
