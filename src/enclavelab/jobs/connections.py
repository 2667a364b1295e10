"""TCP sockets as the kernel's sock_diag(7) tells of them: those that are open, and those that end.

The layouts are those of linux/netlink.h, linux/inet_diag.h and linux/tcp.h. No root is needed.
"""

import ctypes
import os
import socket
import struct
from collections.abc import Collection, Iterator
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST = 4, 20, 0x301
_NLMSG_ERROR, _NLMSG_DONE, _INET_DIAG_INFO = 2, 3, 2
_TIME_WAIT, _LISTEN = 6, 10
_TCP_DESTROY_GROUPS = 0b101  # of IPv4 and of IPv6
_SO_ATTACH_FILTER = 26
_LOAD_HALF_WORD, _JUMP_IF_EQUAL, _RETURN = 0x28, 0x15, 0x06
_PORT_OFFSETS = (20, 22)
_BUFFER_BYTES = 1 << 16
_HEADER = struct.Struct("=IHHII")
_SOCKET = struct.Struct("!BB2xHH16s16s4x8s16x4s")
_TRAFFIC = struct.Struct("=120xQ24xI")  # tcpi_bytes_acked and tcpi_data_segs_in
_HANDSHAKE_BYTES = 2  # a SYN and a FIN each count as an acknowledged byte

Address = IPv4Address | IPv6Address


class Connection(NamedTuple):
    """One end of it."""

    cookie: bytes
    inode: int
    listens: bool
    address: Address
    port: int
    peer_address: Address
    peer_port: int
    traffic: int
    """It grows whenever data arrives or is delivered, and is 0 until then."""


def open_connections() -> list[Connection]:
    """Listeners too. Raises OSError if the kernel does not tell."""
    found: list[Connection] = []
    with _netlink() as channel:
        for family in (socket.AF_INET, socket.AF_INET6):
            info, states = 1 << (_INET_DIAG_INFO - 1), 0xFFF & ~(1 << _TIME_WAIT)
            request = struct.pack("=BBBxI48x", family, socket.IPPROTO_TCP, info, states)
            size = _HEADER.size + len(request)
            channel.send(_HEADER.pack(size, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0) + request)
            found += _dump(channel)
    return found


def watch_endings(ports: Collection[int]) -> socket.socket:
    """A channel that is told when a socket with one of `ports` at either end is freed."""
    steps = []
    for offset in _PORT_OFFSETS:
        steps.append((_LOAD_HALF_WORD, 0, 0, offset))
        for port in ports:
            steps += [(_JUMP_IF_EQUAL, 0, 1, port), (_RETURN, 0, 0, _BUFFER_BYTES)]
    steps.append((_RETURN, 0, 0, 0))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    channel = _netlink()
    try:
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        channel.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
        channel.bind((0, _TCP_DESTROY_GROUPS))
    except OSError:
        channel.close()
        raise
    return channel


def read_endings(channel: socket.socket) -> list[Connection]:
    """Raises OSError if more ended than the channel holds."""
    return [_connection(body) for _, body in _messages(channel)]


def plain_address(packed: bytes) -> Address:
    """An IPv4 address is the same whichever kind of socket has it."""
    if len(packed) == 4:
        return IPv4Address(packed)
    return IPv6Address(packed).ipv4_mapped or IPv6Address(packed)


def _netlink() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG)


def _dump(channel: socket.socket) -> Iterator[Connection]:
    while True:
        for kind, body in _messages(channel):
            if kind in (_NLMSG_ERROR, _NLMSG_DONE):
                if code := -struct.unpack_from("=i", body)[0]:
                    raise OSError(code, os.strerror(code))
                return
            yield _connection(body)


def _messages(channel: socket.socket) -> Iterator[tuple[int, bytes]]:
    data, at = channel.recv(_BUFFER_BYTES), 0
    while at < len(data):
        size, kind, *_ = _HEADER.unpack_from(data, at)
        yield kind, data[at + _HEADER.size : at + size]
        at += _aligned(size)


def _connection(body: bytes) -> Connection:
    family, state, port, peer_port, ours, theirs, cookie, inode = _SOCKET.unpack_from(body)
    traffic, at = 0, _SOCKET.size
    while at < len(body):
        size, kind = struct.unpack_from("=HH", body, at)
        if kind == _INET_DIAG_INFO and size - 4 >= _TRAFFIC.size:
            acknowledged, segments = _TRAFFIC.unpack_from(body, at + 4)
            traffic = max(acknowledged - _HANDSHAKE_BYTES, 0) + segments
        at += _aligned(size)
    width = 4 if family == socket.AF_INET else 16
    ends = plain_address(ours[:width]), port, plain_address(theirs[:width]), peer_port
    return Connection(cookie, int.from_bytes(inode, "little"), state == _LISTEN, *ends, traffic)


def _aligned(size: int) -> int:
    return (size + 3) & ~3
