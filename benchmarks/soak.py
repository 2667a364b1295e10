"""Soak the emulator with a forking, threaded, signal-heavy target: soak.py [MINUTES] [MODE].

The minutes are shared among the calling modes, unless one is given. Paging is always on. The exit
status is 1 if the target hangs, crashes, or grows in resident memory or in mappings.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import get_args

from common import QUIET, compiled

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from emulation import QUICK
from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Target, run_job
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import Calling, resolve_settings

GRACE_SECONDS = 30
# What caches of stacks and of the allocator's arenas may add after the warm-up.
SLACK = {"resident KiB": 2048, "mappings": 40}


def soak(program: Path, mode: str, seconds: int) -> list[str]:
    """Print one mode's figures, and give what went wrong."""
    log = program.with_suffix(".log")
    command = ["sh", "-c", 'exec "$0" "$1" > "$2"', str(program), str(seconds), str(log)]
    job = Job(target=Target(command=command, timeout=seconds + GRACE_SECONDS))
    overrides = QUICK | {"epc_fault_ns": "100ns"}
    settings = resolve_settings(calling=mode, epc="1MiB", overrides=overrides)
    backend = open_backend("emulator", settings, launch=QUIET)
    try:
        with backend.session(job) as session:
            run_job(job, session.launch)
            counts = session.totals().counts
    except JobFailed as error:
        return [f"{error.cause} {error.output}"]
    rows = [[int(word) for word in line.split()] for line in log.read_text().splitlines()]
    rounds, *sizes = zip(*rows, strict=True)
    quarter = len(rows) // 4
    problems = ["a thread made no progress"] * (rounds[-1] == rounds[-1 - quarter])
    figures = [f"{name} {counts[name]:,}" for name in ("syscalls", "delegated", "epc_load_backs")]
    for (name, slack), values in zip(SLACK.items(), sizes, strict=True):
        # The target's own use comes and goes, so a leak shows as a rise in the floor.
        early, late = (
            statistics.quantiles(part, n=10, method="inclusive")[0]
            for part in (values[quarter : 2 * quarter], values[-quarter:])
        )
        figures.append(f"{name} {early:,.0f} to {late:,.0f}")
        problems += [f"{name} grew"] * (late > early + slack)
    print(f"{mode}: rounds {rounds[-1]:,}, {', '.join(figures)}", flush=True)
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=10)
    parser.add_argument("mode", nargs="?", choices=get_args(Calling))
    arguments = parser.parse_args()
    modes = [arguments.mode] if arguments.mode else get_args(Calling)
    seconds = max(4, round(60 * arguments.minutes / len(modes)))
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_suffix(".c")
        program = compiled(source, Path(folder), "-O1", "-Wall", "-D_GNU_SOURCE")
        for mode in modes:
            for problem in soak(program, mode, seconds):
                print(f"{mode}: FAILED: {problem}", flush=True)
                failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
