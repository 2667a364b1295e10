"""How long the page of a large profile takes, and how big it is.

    .venv/bin/python benchmarks/report.py [EVENTS]

The profile is of `dd`, copying a byte at a time. Each figure is a whole command in a fresh process.
The first has an empty cache, so it also bundles the chart library, which is done once for a user.
The others are the best of three.
"""

import os
import sys
import tempfile
from pathlib import Path

from common import ENCLAVELAB, timed

from enclavelab.jobs import Job
from enclavelab.profiles.recording import record

REPEATS = 3


def main() -> None:
    events = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with tempfile.TemporaryDirectory() as name:
        folder, env = Path(name), os.environ | {"XDG_CACHE_HOME": name}
        copy = f"dd if=/dev/zero of=/dev/null bs=1 count={events // 2} status=none"
        record(Job(target={"command": copy.split()}), folder / "big.profile")
        predict = "predict --profile big.profile --json big.json --html page.html"
        print(f"{events:,} events; the aim is under 10 s and 5 MB")
        print(f"{'':28}{'seconds':>8}{'CPU s':>8}{'MB':>6}")
        for label, command, repeats in (
            ("predict --html, first ever", predict, 1),
            ("predict --html", predict, REPEATS),
            ("report", "report big.json -o page.html", REPEATS),
        ):
            words = [*ENCLAVELAB, *command.split()]
            seconds, cpu_seconds = min(timed(*words, cwd=folder, env=env) for _ in range(repeats))
            size = (folder / "page.html").stat().st_size
            print(f"{label:28}{seconds:>8.2f}{cpu_seconds:>8.2f}{size / 1e6:>6.2f}", flush=True)


if __name__ == "__main__":
    main()
