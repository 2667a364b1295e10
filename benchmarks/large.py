"""The time and memory of `advise` on a very long profile, and on one with very many paths.

    .venv/bin/python benchmarks/large.py [EVENTS [PATHS]]

Each figure is one run of the whole command, in a fresh process.

The long profile is of `dd`, and is decoded once and summed up. One with several threads in a
process, or mostly of calls on trusted or encrypted files, would be decoded and priced again for
each replay. The other program reads half of its paths and writes the rest. The manual's figure for
it is from a busy machine.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from advise import copy_job
from common import ENCLAVELAB, timed

from configure import PROGRAM, make_files
from enclavelab.profiles.recording import record

TARGET_SECONDS, TARGET_MIB = 10, 300


def advised(*options: object) -> tuple[float, float]:
    """Its seconds, and its peak memory in MiB."""
    command, start = [*ENCLAVELAB, "advise", *map(str, options)], time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(
        os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0
    )
    if status:
        sys.exit("advise failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(events: int, paths: int, folder: Path) -> None:
    profile = folder / "p"
    make_files(paths, folder)
    timed(
        *ENCLAVELAB,
        "record",
        "-o",
        profile,
        "--",
        "/usr/bin/python3",
        "-Sc",
        PROGRAM,
        paths,
        cwd=folder,
    )
    seconds, mib = advised("--profile", profile)
    print(f"{paths:,} paths: {mib:.0f} MiB (target {TARGET_MIB}), {seconds:.1f} s", flush=True)
    record(copy_job(folder, events, 1), profile)
    seconds, mib = advised("--profile", profile, "--mount", f"{folder}=allowed")
    print(f"{events:,} events: {seconds:.1f} s (target {TARGET_SECONDS}), {mib:.0f} MiB")


if __name__ == "__main__":
    given = [*map(int, sys.argv[1:]), *(50_000_000, 100_000)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as scratch:
        main(given[0], given[1], Path(scratch))
