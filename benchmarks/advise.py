"""How long a full `advise` takes on real profiles of 5 million events, on two cores.

    .venv/bin/python benchmarks/advise.py [EVENTS [FOLDER]]

Each figure is the whole command in a fresh process, the best of three. The profiles are kept in
FOLDER, if one is given, and used again.
"""

import os
import sys
import tempfile
from pathlib import Path

from common import ENCLAVELAB, redis_job, timed

from enclavelab.jobs import Job
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import record

REPEATS = 3
CORES = 2


def copy_job(folder: Path, events: int, processes: int) -> Job:
    """Byte-by-byte copies, side by side. In allowed files every event is an OCALL."""
    (folder / "data").write_bytes(bytes(events // 2 // processes))
    script = f"for n in $(seq {processes}); do dd if=data of=copy$n bs=1 status=none & done; wait"
    return Job(target={"command": ["sh", "-c", script], "cwd": str(folder)})


def main(events: int, folder: Path) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    jobs = {
        "redis": lambda: redis_job(events // 2, keys=100_000),
        "dd": lambda: copy_job(folder, events, 1),
        "4-dd": lambda: copy_job(folder, events, 4),
    }
    print(f"{'profile':>8} {'events':>11} {'seconds':>8} {'CPU s':>7}")
    for name, job in jobs.items():
        path = folder / f"{name}.profile"
        profile = open_profile(path) if path.exists() else record(job(), path)
        mounts = [] if profile.window else ["--mount", f"{folder}=allowed"]
        command = [*ENCLAVELAB, "advise", "--profile", path, *mounts]
        seconds, cpu = min(timed(*command) for _ in range(REPEATS))
        print(f"{name:>8} {profile.events:>11,} {seconds:>8.1f} {cpu:>7.1f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[2] if len(sys.argv) > 2 else scratch).absolute()
        kept.mkdir(exist_ok=True)
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000, kept)
