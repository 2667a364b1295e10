"""Whether a load reached its server, from the traces that it leaves in the kernel.

Nothing stands between the two, and nothing is polled while the load runs. Where the kernel keeps
no exact trace, the load gets the benefit of the doubt.
"""

import os
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import connections
from enclavelab.jobs.connections import Connection
from enclavelab.jobs.job import Job
from enclavelab.jobs.ports import network_table
from enclavelab.processes.process import Process
from enclavelab.processes.supervisor import wait_readable

# The kernel tells of a socket's end from a queue of work.
_NEWS_SECONDS = 0.5
_ACCEPTS_CONNECTIONS = 0x10000
# Gramine's processes talk to each other through these.
_INTERNAL = b"@/gramine/"


@contextmanager
def must_reach(job: Job, server: Process, offline: bool = False) -> Iterator[None]:
    """Raise JobFailed on leaving the block, unless the server had traffic during it.

    If it is `offline`, its connections do not show here, but its network's counters do.
    """
    assert job.target.port is not None
    owners, hidden = _sockets_of(server.pids())

    def may_own(inode: int) -> bool:
        return hidden or inode in owners

    files, untraced = _unix_sockets(owners, may_own)
    counters = ["Udp:InDatagrams", "Udp6InDatagrams"] if _has_udp(may_own, job.target.port) else []
    with ExitStack() as stack:
        tcp = None
        with suppress(OSError):
            if not offline:
                watched = _Tcp(job.target.host, job.target.port, may_own)
                tcp = stack.enter_context(watched.watching())
        if not tcp:
            counters.append("Tcp:PassiveOpens")
        before, cpu_before = _count(counters), server.cpu_seconds()
        yield
        # What is true of the whole machine counts only if the server ran at all.
        rose, ran = _count(counters) > before, server.cpu_seconds() > cpu_before
        if (rose and (ran or offline)) or (untraced and ran) or any(map(_was_used, files)):
            return
        if tcp and tcp.had_traffic():
            return
    raise JobFailed(
        f"The load never reached {job.name}: no request came to its port, {job.target.port}, "
        "or to any other socket of it.",
        "Make the load send requests there; in a command, {host} and {port} stand for the "
        "server's.",
    )


class _Tcp:
    """A connection that carried data is either still open afterwards, or has ended meanwhile.

    The readiness probe carries none, and what the preparing step sent is known beforehand.
    """

    def __init__(self, host: str, port: int, may_own: Callable[[int], bool]) -> None:
        at_first = connections.open_connections()
        listeners = (each for each in at_first if each.listens and may_own(each.inode))
        self._ports = {port, *(each.port for each in listeners)}
        self._earlier = {each.cookie: each.traffic for each in at_first}
        self._addresses = {
            connections.plain_address(socket.inet_pton(family, str(address[0]).partition("%")[0]))
            for family, _, _, _, address in socket.getaddrinfo(host, port)
        }
        self._seen = threading.Event()

    @contextmanager
    def watching(self) -> Iterator["_Tcp"]:
        with connections.watch_endings(self._ports) as channel, ExitStack() as stack:
            stack.callback(os.close, stop := os.eventfd(0))
            watcher = threading.Thread(target=self._watch, args=(channel, stop), daemon=True)
            watcher.start()
            stack.callback(watcher.join)
            stack.callback(os.eventfd_write, stop, 1)
            yield self

    def had_traffic(self) -> bool:
        return (
            self._seen.is_set()
            or any(map(self._is_news, connections.open_connections()))
            or self._seen.wait(_NEWS_SECONDS)
        )

    def _watch(self, channel: socket.socket, stop: int) -> None:
        # Closing it at the first sign spares the kernel from reporting the rest.
        with channel, suppress(OSError):  # an overflow is a crowd of connections to these ports
            while True:
                if stop in wait_readable([channel.fileno(), stop], None):
                    return
                if any(map(self._is_news, connections.read_endings(channel))):
                    break
        self._seen.set()

    def _is_news(self, end: Connection) -> bool:
        peer = end.peer_address
        to_here = peer.is_loopback or peer == end.address or peer in self._addresses
        is_ours = end.port in self._ports or (end.peer_port in self._ports and to_here)
        return is_ours and end.traffic > self._earlier.get(end.cookie, 0)


def _sockets_of(pids: Collection[int]) -> tuple[dict[int, int], bool]:
    """A process that has each socket, by its inode, and whether any process hides its own."""
    owners, hidden = {}, False
    for pid in pids:
        try:
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with suppress(FileNotFoundError):
                    kind, _, inode = os.readlink(f"/proc/{pid}/fd/{descriptor}").partition(":[")
                    if kind == "socket":
                        owners[int(inode[:-1])] = pid
        except OSError as error:
            hidden |= isinstance(error, PermissionError)
    return owners, hidden


def _unix_sockets(
    owners: dict[int, int], may_own: Callable[[int], bool]
) -> tuple[list[bytes], bool]:
    """The files of those that take clients, and whether there is one whose use leaves no trace.

    Connecting to a file sets its access time, which is cleared here.
    """
    files, untraced = [], False
    for row in _rows("unix", 7):
        if len(row) < 8 or not row[6].isdigit() or not may_own(int(row[6])):
            continue
        takes_clients = int(row[3], 16) & _ACCEPTS_CONNECTIONS or int(row[4]) == socket.SOCK_DGRAM
        if not takes_clients or row[7].startswith(_INTERNAL):
            continue
        if int(row[6]) not in owners:
            untraced = True
            continue
        start = b"root" if row[7].startswith(b"/") else b"cwd/"
        path = b"/proc/%d/%b%b" % (owners[int(row[6])], start, row[7])
        try:
            if not Path(os.fsdecode(path)).is_socket() or os.statvfs(path).f_flag & os.ST_NOATIME:
                untraced = True
                continue
            os.utime(path, ns=(0, os.stat(path).st_mtime_ns))
            files.append(path)
        except OSError:
            untraced = True
    return files, untraced


def _was_used(path: bytes) -> bool:
    try:
        return os.stat(path).st_atime_ns != 0
    except OSError:  # the trace went with the file, or with its process
        return True


def _has_udp(may_own: Callable[[int], bool], port: int) -> bool:
    return any(
        may_own(int(row[9])) or row[1].endswith(b":%04X" % port)
        for row in (*_rows("udp"), *_rows("udp6"))
        if row[2].endswith(b":0000")
    )


def _count(names: Collection[str]) -> int:
    """The sum of these counters of the machine's traffic."""
    rows = _rows("snmp", skip=0)
    counts = {row[0]: row[1] for row in _rows("snmp6", skip=0)}
    for titles, values in zip(rows[::2], rows[1::2], strict=False):
        counts |= {titles[0] + title: n for title, n in zip(titles, values, strict=False)}
    return sum(int(counts.get(name.encode(), 0)) for name in names)


def _rows(table: str, splits: int = -1, skip: int = 1) -> list[list[bytes]]:
    try:
        lines = network_table(table).read_bytes().splitlines()
    except FileNotFoundError:  # such as those of IPv6, where it is off
        return []
    return [line.split(None, splits) for line in lines[skip:]]
