"""Synthetic profiles with stacks, whose every time is known."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import zstandard

from enclavelab._native import PROFILE_MAGIC
from enclavelab.profiles import Profile, open_profile
from profile_parts import Parts

RELEASED = Path(__file__).parent / "released" / "format-1"
NUMBERS = {
    "read": 0,
    "write": 1,
    "close": 3,
    "fstat": 5,
    "mmap": 9,
    "munmap": 11,
    "pwrite64": 18,
    "sched_yield": 24,
    "nanosleep": 35,
    "getpid": 39,
    "sendto": 44,
    "recvfrom": 45,
    "clone": 56,
    "fcntl": 72,
    "fsync": 74,
    "futex": 202,
    "openat": 257,
}
KINDS = {"none": 0, "file": 1, "console": 4, "pipe": 6, "tcp": 8}
LANGUAGES = {".py": "python", ".rs": "rust", ".go": "go", ".java": "java", ".js": "javascript"}
# The events hold times as five significant bits and an exponent.
EACH_NS, EACH_CODE = 1024, 48
SLEEP_CODE = 208


@dataclass
class Calls:
    """Like calls from one stack, of which one in `every` is sampled. Each takes about 2 us."""

    stack: list
    """Outermost first: "name file:line", "name module", or a frame's fields. No `lib*` is own."""
    syscall: str = "write"
    count: int = 1000
    bytes: int = 1
    path: str = ""
    every: int = 1
    kind: str = ""
    """By default a file if there is a path, and else TCP for a call that moves bytes."""
    detail: int = 0
    clock_reads: int = 0
    """Before each call, from the same stack."""
    sleeps: bool = False
    """For a millisecond, until a timer ends it."""


def stacked_profile(path, calls, notes=(), change=lambda table, samples: None) -> Profile:
    """One thread makes the calls in turn. `change` may alter what is stored of the stacks."""
    paths = ["", "/app/app", *dict.fromkeys(each.path for each in calls if each.path)]
    shapes, times, samples, frames, stacks = [0, 0, 0], [], [], [], []
    events, sampled = 1, 0
    for stack, each in enumerate(calls):
        stacks.append(list(range(len(frames), len(frames) + len(each.stack)))[::-1])
        frames += map(_frame, each.stack)
        shape = _shape(each, paths.index(each.path))
        for call in range(each.count):
            if call % each.every == 0:
                samples += [events - sampled, stack, each.every * 256, 0]
                if each.clock_reads:
                    samples += [0, stack, each.every * each.clock_reads * 256, 1]
                sampled = events
            shapes += shape
            times += [EACH_CODE, EACH_CODE, *([0, SLEEP_CODE] if each.sleeps else [])]
            events += 1
    table = {"frames": frames, "stacks": stacks, "notes": list(notes)}
    change(table, samples)
    head = PROFILE_MAGIC + struct.pack("<II", 2, events + 1)
    head += _packed(_integers([*shapes, 1])) + _packed(_integers(times))
    summary = _summary(calls, paths) | {"events": events + 1, "stacks_at": len(head)}
    head += _packed(json.dumps(table).encode()) + _packed(_integers(samples))
    tail = _packed(json.dumps(summary).encode()) + struct.pack("<Q", len(head)) + PROFILE_MAGIC
    Path(path).write_bytes(head + tail)
    return open_profile(path)


def _frame(given) -> dict:
    if isinstance(given, dict):
        return {"own": True} | given
    name, _, place = given.rpartition(" ")
    file, _, line = place.partition(":")
    if not line:
        return {"name": name, "module": place, "own": not Path(place).name.startswith("lib")}
    language = LANGUAGES.get(Path(file).suffix, "native")
    module = file if language == "python" else "/app/app"
    own = not file.startswith("/usr/")
    source = {"file": file, "line": int(line), "language": language}
    return {"name": name, "module": module, "own": own, **source}


def _shape(calls: Calls, path: int) -> list[int]:
    moves = calls.syscall in ("read", "write", "sendto", "recvfrom")
    kind = KINDS[calls.kind or ("file" if path else "tcp" if moves else "none")]
    fields = [kind, kind and 3 + path, calls.bytes, 0, calls.clock_reads, path, 0, 0, 0]
    fields += [calls.detail, 0, 2 * calls.sleeps, int(calls.sleeps)]
    mask = sum(1 << at for at, field in enumerate(fields) if field)
    return [16 + NUMBERS[calls.syscall], mask, *filter(None, fields)]


def _summary(calls: list[Calls], paths: list[str]) -> dict:
    count = sum(each.count for each in calls)
    seconds = sum(each.count * (2 * EACH_NS + each.sleeps * 2**20) for each in calls) / 1e9
    by_syscall = [
        {
            "number": NUMBERS[name],
            "name": name,
            "calls": sum(each.count for each in its),
            "bytes": sum(each.count * each.bytes for each in its),
            "most_bytes": max(each.bytes for each in its),
            "kernel_ns": sum(each.count * EACH_NS for each in its),
        }
        for name in dict.fromkeys(each.syscall for each in calls)
        for its in [[each for each in calls if each.syscall == name]]
    ]

    def file(path: str) -> dict:
        def moved(*names: str) -> int:
            return sum(c.count * c.bytes for c in calls if c.path == path and c.syscall in names)

        read, written = moved("read"), moved("write", "pwrite64")
        sizes = {"size": read + written, "bytes_read": read, "bytes_written": written}
        flags = {"found": True, "opened": True, "writable": written > 0, "written": written > 0}
        return {"path": path, **sizes, **flags}

    released = Parts.of(RELEASED / "redis.profile").summary["run"]
    memory = {"peak_mapped_bytes": 1 << 22, "working_set_bytes": 1 << 20, "peak_threads": 1}
    return {
        "run": {key: released[key] for key in ("release", "machine")}
        | {"command": ["app"], "executable": "/app/app", "cwd": "/app", "environment_names": []}
        | {"seconds": seconds, "cpu_seconds": 2 * count * EACH_NS / 1e9},
        "threads": 1,
        "whole": {
            "elapsed_ns": round(seconds * 1e9),
            "user_ns": count * EACH_NS,
            "kernel_ns": count * EACH_NS,
            "syscalls": count,
            "clock_reads": sum(each.count * each.clock_reads for each in calls),
            "by_syscall": by_syscall,
        },
        "sizing": memory | {"total_working_set_bytes": 1 << 20, "peak_processes": 1},
        "files": [{}, *map(file, paths[1:])],
        "processes": [memory | {"executable": 1}],
        "shared_files": [],
        "sees_devices": True,
    }


def _integers(values: list[int]) -> bytes:
    packed = bytearray()
    for value in values:
        while value >= 0x80:
            packed.append(value & 0x7F | 0x80)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def _packed(content: bytes) -> bytes:
    packed = zstandard.ZstdCompressor(write_checksum=True).compress(content)
    return struct.pack("<I", len(packed)) + packed
