"""Letting an image's root drop its privileges, in a namespace that has no other user.

A seccomp filter makes `chown` succeed without effect, and hands the calls that set or read a
process's ids to the supervisor, which keeps pretended ones. They must read back as they were set:
many an entry script runs itself again until `id -u` is no longer 0.

A process carries the number of its ids in its soft RLIMIT_LOCKS. Linux has not enforced that
limit since 2.4.25, and passes it on at fork and exec just as it would the ids.

Calls such as `getuid` are slower for this, and a signal can interrupt them.
"""

import ctypes
import errno
import fcntl
import os
import select
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from resource import prlimit

Notice = Callable[[], None]
_Ids = tuple[int, ...]
_Identity = tuple[_Ids, _Ids, _Ids]
"""The real, effective and saved user; the same of the group; the supplementary groups."""

_USER, _GROUP, _GROUPS = range(3)
_CHOWNS = (92, 93, 94, 260)
_GET_ONE = {102: (_USER, 0), 107: (_USER, 1), 104: (_GROUP, 0), 108: (_GROUP, 1)}
_GET_ALL = {118: _USER, 120: _GROUP}
# setuid, setreuid and setresuid, and those of the group, with the number of their arguments.
_SET = {105: (_USER, 1), 113: (_USER, 2), 117: (_USER, 3)}
_SET |= {106: (_GROUP, 1), 114: (_GROUP, 2), 119: (_GROUP, 3)}
_GETGROUPS, _SETGROUPS, _MOST_GROUPS = 115, 116, 65536
_UNCHANGED = 0xFFFFFFFF
_RLIMIT_LOCKS = 10

# From linux/seccomp.h, linux/filter.h and linux/audit.h.
_SYS_SECCOMP, _SET_MODE_FILTER, _X86_64 = 317, 1, 0xC000003E
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _SUCCEED, _NOTIFY = 0x7FFF0000, 0x00050000, 0x7FC00000
_RECEIVE, _SEND, _SET_FLAGS, _SYNC_WAKE_UP = 0xC0502100, 0xC0182101, 0x40082104, 1
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")

# An answer takes some tens of microseconds, so this many in a second begin to show in a job's time.
_MANY_A_SECOND = 1000

_libc = ctypes.CDLL(None, use_errno=True)


def intercept() -> int | None:
    """Filter this process's calls. Gives the descriptor to answer on, if the kernel allows one."""
    asked = (*_GET_ONE, *_GET_ALL, *_SET, _GETGROUPS, _SETGROUPS)
    steps = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 1, 0, _X86_64), (_RETURN, 0, 0, _ALLOW)]
    steps.append((_LOAD, 0, 0, 0))
    for number in (*_CHOWNS, *asked):
        action = _SUCCEED if number in _CHOWNS else _NOTIFY
        steps += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, action)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    for newer in (_WAIT_KILLABLE, 0):  # Linux 5.19 brought it.
        numbers = (_SYS_SECCOMP, _SET_MODE_FILTER, _SPEC_ALLOW | _NEW_LISTENER | newer)
        listener: int = _libc.syscall(*map(ctypes.c_long, numbers), program)
        if listener >= 0:
            return listener
    return None


def answer_from_now_on(listener: int, gid: int, on_slowing: Notice) -> None:
    """`on_slowing` is called once, if the program asks so often that its times suffer."""
    with suppress(OSError):  # Linux 6.6 brought it.
        fcntl.ioctl(listener, _SET_FLAGS, _SYNC_WAKE_UP)
    threading.Thread(target=_serve, args=(listener, gid, on_slowing), daemon=True).start()


def _serve(listener: int, gid: int, on_slowing: Notice) -> None:
    identities, poller = _Identities(gid), select.poll()
    poller.register(listener, select.POLLIN)
    answers, since, has_told = 0, time.monotonic(), False
    while poller.poll()[0][1] & select.POLLIN:
        with suppress(OSError):  # The caller was killed or interrupted meanwhile.
            request = fcntl.ioctl(listener, _RECEIVE, bytes(_REQUEST.size))
            key, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
            try:
                value, error = identities.answer(pid, number, arguments), 0
            except OSError as failure:
                value, error = 0, -(failure.errno or errno.EPERM)
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(key, value, error, 0))
        if not has_told and (answers := answers + 1) == _MANY_A_SECOND:
            if has_told := time.monotonic() < since + 1:
                on_slowing()
            answers, since = 0, time.monotonic()


class _Identities:
    def __init__(self, gid: int) -> None:
        self._known: list[_Identity] = [((0, 0, 0), (gid, gid, gid), (gid,))]

    def answer(self, pid: int, number: int, arguments: list[int]) -> int:
        """What the call returns. Raises OSError for what it fails with."""
        mark, hard = prlimit(pid, _RLIMIT_LOCKS)
        parts = list(self._known[mark if 0 <= mark < len(self._known) else 0])
        count = ctypes.c_int(arguments[0]).value
        if number in _GET_ONE:
            kind, which = _GET_ONE[number]
            return parts[kind][which]
        if number in _GET_ALL:
            for address, value in zip(arguments, parts[_GET_ALL[number]], strict=False):
                _transfer(pid, address, 1, (value,))
            return 0
        if number == _GETGROUPS:
            if count and count < len(parts[_GROUPS]):
                raise OSError(errno.EINVAL, "too little room")
            _transfer(pid, arguments[1], count and len(parts[_GROUPS]), parts[_GROUPS])
            return len(parts[_GROUPS])
        if number == _SETGROUPS:
            if not 0 <= count <= _MOST_GROUPS:
                raise OSError(errno.EINVAL, "too many groups")
            parts[_GROUPS] = _transfer(pid, arguments[1], count)
        else:
            kind, count = _SET[number]
            given = [each & _UNCHANGED for each in arguments[:count]]
            # setpriv changes the group after the user, by a capability that it keeps.
            parts[kind] = changed(parts[kind], given, kind == _GROUP or parts[_USER][1] == 0)
        if (identity := (parts[_USER], parts[_GROUP], parts[_GROUPS])) not in self._known:
            self._known.append(identity)
        prlimit(pid, _RLIMIT_LOCKS, (self._known.index(identity) or hard, hard))
        return 0


def changed(ids: _Ids, given: list[int], is_privileged: bool) -> _Ids:
    """The three ids after setuid, setreuid or setresuid, by how many are `given`."""
    real, _, saved = ids
    if given == [_UNCHANGED]:
        raise OSError(errno.EINVAL, "no such id")
    if not (is_privileged or set(given) <= {*ids, _UNCHANGED}):
        raise OSError(errno.EPERM, "not privileged")
    if len(given) == 1:
        return (given[0],) * 3 if is_privileged else (real, given[0], saved)
    new = tuple(old if each == _UNCHANGED else each for old, each in zip(ids, given, strict=False))
    if len(given) == 3:
        return new
    moves_saved = given[0] != _UNCHANGED or given[1] not in (_UNCHANGED, real)
    return (*new, new[1] if moves_saved else saved)


def _transfer(pid: int, address: int, count: int, written: _Ids | None = None) -> _Ids:
    """Read that many ids from a process's memory, or write them."""
    if not count:
        return ()
    memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
    try:
        if written:
            os.pwrite(memory, struct.pack(f"{count}I", *written), address)
        return struct.unpack(f"{count}I", os.pread(memory, 4 * count, address))
    except (OSError, OverflowError, struct.error):
        raise OSError(errno.EFAULT, "bad address") from None
    finally:
        os.close(memory)
