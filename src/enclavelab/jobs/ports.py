"""Whether a TCP port is free, whether it accepts, and who listens where."""

import errno
import socket
from collections.abc import Collection
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import psutil

from enclavelab.core.errors import BadInput
from enclavelab.processes.copies.copy import holder

_CONNECT_SECONDS = 0.5
_LISTEN = "0A"


def accepts(host: str, port: int) -> bool:
    try:
        with socket.create_connection((host, port), _CONNECT_SECONDS) as connection:
            # With no listener, TCP can connect a socket to itself if it draws the same port.
            return bool(connection.getsockname() != connection.getpeername())
    except OSError:
        return False


def network_table(name: str) -> Path:
    """One of the kernel's, for the network that this thread's jobs are started in."""
    return Path(f"/proc/{holder.get() or 'self'}/net", name)


def listens_beside(port: int) -> bool:
    """In a job's own network, which we cannot connect to."""
    return bool(_queues(port))


def waiting_connections(port: int) -> int:
    """Those that the kernel has completed, and that no listener on the port has yet taken."""
    return sum(_queues(port))


def _queues(port: int) -> list[int]:
    """The length of each listener's queue, which is its `rx_queue` in the kernel's tables."""
    lengths: list[int] = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError), network_table(table).open() as lines:
            rows = map(str.split, islice(lines, 1, None))
            listeners = takewhile(lambda row: row[3] == _LISTEN, rows)  # They come first.
            ours = (row for row in listeners if row[1].endswith(f":{port:04X}"))
            lengths += (int(row[4].partition(":")[2], 16) for row in ours)
    return lengths


def require_free(host: str, port: int) -> None:
    """Refuse a port in use: the load would measure the wrong server."""
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"Unknown host '{host}'.", "Correct 'host' under [target].") from error
    errors = [_bind_error(family, address) for family, _, _, _, address in addresses]
    if all(error == errno.EADDRNOTAVAIL for error in errors):
        raise BadInput(
            f"{host} is not an address of this machine.", "Correct 'host' under [target]."
        )
    # A port below 1024 may be closed to us and still open to the target.
    if errno.EADDRINUSE in errors or (errno.EACCES in errors and accepts(host, port)):
        raise BadInput(
            f"Port {port} is already in use{_owner(port)}.",
            "Stop that program, or give the job another port.",
        )


def listening_addresses(pids: Collection[int]) -> list[str]:
    """Where these processes accept connections, as 'address:port'."""
    return sorted({f"{ip}:{port}" for ip, port, pid in _listeners() if pid in pids})


def _bind_error(family: socket.AddressFamily, address: Any) -> int | None:
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
    except OSError as error:
        return error.errno
    return None


def _listeners() -> list[tuple[str, int, int | None]]:
    return [
        (each.laddr.ip, each.laddr.port, each.pid)
        for each in psutil.net_connections("tcp")
        if each.status == psutil.CONN_LISTEN and each.laddr
    ]


def _owner(port: int) -> str:
    for _, listening_port, pid in _listeners():
        if listening_port == port and pid:
            with suppress(psutil.Error):
                return f" by {psutil.Process(pid).name()} (process {pid})"
    return ""
