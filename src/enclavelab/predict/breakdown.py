"""Where the added time goes: by cause, syscall, file, memory size and moment."""

import heapq
from itertools import pairwise
from posixpath import dirname

from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.bill import Bill, BillSoFar
from enclavelab.profiles.replay import Replay, model
from enclavelab.profiles.summary import FileUse
from enclavelab.results.prediction import Cost, FileCost, MissRatioPoint, Slice

_MOST_FILES = 50


def added_cpu_seconds(enclave: Replay, native: Replay, settings: Settings) -> dict[str, float]:
    """The bill, plus what only the simulation shows."""
    added, overhead = dict(enclave.bill.added), enclave.overhead
    added["transitions"] += overhead.exit_ns + enclave.retimed.exit_ns
    added["host_work"] += enclave.retimed.other_ns
    added["library_os"] += overhead.lock_spin_ns
    added["memory"] += overhead.engine_wait_ns
    added["polling"] += overhead.polling_ns
    for cause, ns in overhead.guest_ns.items():
        added[cause] += ns
    # The recorded kernel time has the program's own context switches. Responders add more.
    if settings.calling != "exit":
        added["polling"] += max(overhead.switch_ns - native.overhead.switch_ns, 0)
    return {cause: ns / 1e9 for cause, ns in added.items()}


def background_cpu_seconds(enclave: Replay, native: Replay) -> float:
    """The part of a server's added CPU time that falls on threads that no request waits for."""
    if not (enclave.window and native.window and enclave.window.requests):
        return 0.0
    added_ns = enclave.window.background_ns - native.window.background_ns
    return max(min(added_ns, sum(enclave.bill.added.values())), 0) / 1e9


def syscalls(profile: Profile, bill: Bill) -> list[Cost]:
    names = syscall_names(profile)
    lines = [
        (names.get(number, f"syscall {number}"), line) for number, line in bill.by_syscall.items()
    ]
    if bill.clock.ocalls:
        lines.append(("clock reads", bill.clock))
    return [
        Cost(name=name, calls=line.calls, ocalls=line.ocalls, added_cpu_seconds=line.added_ns / 1e9)
        for name, line in sorted(lines, key=lambda item: -item[1].added_ns)
    ]


def syscall_names(profile: Profile) -> dict[int, str]:
    # A program can have implicit calls of these two without ever making one.
    return {3: "close", 9: "mmap"} | {use.number: use.name for use in profile.whole.by_syscall}


def files(profile: Profile, bill: Bill, settings: Settings) -> list[FileCost]:
    priced_as = model(profile, settings).file_kind
    written = {file.path for file in profile.files if file.writable or file.written}
    data_folders = {dirname(path) for path in written if priced_as(path, True) == "encrypted"}
    data_folders -= {"/", ""}

    def protection(file: FileUse) -> str:
        # A written file's whole folder is encrypted, and so is a name that is sought there.
        is_data = (file.path if file.found else dirname(file.path)) in data_folders
        return priced_as(file.path, is_data or file.path in written)

    costliest = heapq.nlargest(_MOST_FILES, bill.by_file.items(), key=lambda item: item[1].added_ns)
    return [
        FileCost(
            name=file.path,
            protection=protection(file),
            calls=line.calls,
            ocalls=line.ocalls,
            added_cpu_seconds=line.added_ns / 1e9,
        )
        for index, line in costliest
        for file in [profile.files[index]]
    ]


def miss_ratio_curve(bill: Bill) -> list[MissRatioPoint]:
    return [
        MissRatioPoint(
            bytes=point.bytes,
            misses=round(point.misses),
            miss_ratio=point.misses / bill.page_reuses if bill.page_reuses else 0,
        )
        for point in bill.curve
    ]


def timeline(bill: Bill) -> list[Slice]:
    start = BillSoFar(end_ns=0, native_ns=0, added=dict.fromkeys(bill.added, 0))
    return [
        Slice(
            end_seconds=now.end_ns / 1e9,
            native_cpu_seconds=(now.native_ns - before.native_ns) / 1e9,
            added_cpu_seconds={
                cause: (ns - before.added[cause]) / 1e9
                for cause, ns in now.added.items()
                if ns != before.added[cause]
            },
        )
        for before, now in pairwise([start, *bill.timeline])
    ]
