"""Connecting to a server that may be on a network of its own."""

import os
import socket
from contextlib import suppress

from enclavelab.processes.copies import mounting
from enclavelab.processes.copies.copy import holder
from enclavelab.processes.spec import start_helper

_MAIN = "from enclavelab.processes.copies.reaching import lend; lend(*map(int, sys.argv[2:]))"


def connect(host: str, port: int, timeout: float) -> socket.socket:
    """As `socket.create_connection`, on the network that this thread's jobs are started in."""
    pid = holder.get()
    if not pid or os.path.samefile(f"/proc/{pid}/ns/net", "/proc/self/ns/net"):
        return socket.create_connection((host, port), timeout)
    for family, _, _, _, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        ours, theirs = socket.socketpair()
        with ours:
            with theirs, start_helper(_MAIN, [pid, family], stdin=theirs):
                pass
            _, lent, *_ = socket.recv_fds(ours, 1, 1)
        for descriptor in lent:
            with socket.socket(fileno=descriptor) as channel, suppress(OSError):
                channel.settimeout(timeout)
                channel.connect(address)
                return channel.dup()
    raise ConnectionError(f"cannot connect to {host}:{port}")


def lend(pid: int, family: int) -> None:
    """In a process of its own. A socket stays on the network where it was made."""
    with suppress(OSError):
        mounting.join(pid)
        with socket.socket(family) as made, socket.socket(fileno=0) as channel:
            socket.send_fds(channel, [b"."], [made.fileno()])
