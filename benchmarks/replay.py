"""How fast replay is, and how its time and memory grow with the profile.

    .venv/bin/python benchmarks/replay.py [EVENTS]

Each figure is one replay in a fresh process, with decoding and pricing: the best of three, in CPU
time. The memory is that whole process's peak.

The profiles are synthetic, with 1 or 8 threads, and are replayed with exits and with exitless
calls. A prediction makes four to six replays, up to four at once.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from enclavelab import _native
from enclavelab.platforms import resolve_settings

ROOT = Path(__file__).parent.parent
REPEATS = 3
CASES = [(1, "exit"), (8, "exit"), (1, "exitless"), (8, "exitless")]


def main() -> None:
    events = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000
    print(f"{'threads':>7} {'calling':>9} {'events':>11} {'CPU s':>7} {'M/s':>6} {'peak MB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for threads, calling in CASES:
            for count in (events, 10 * events):
                path = Path(folder, f"{threads}-{count}.profile")
                if not path.exists():
                    write_profile(path, count, threads)
                seconds, peak_bytes = min(measure(path, calling) for _ in range(REPEATS))
                print(
                    f"{threads:>7} {calling:>9} {count:>11,} {seconds:>7.2f} "
                    f"{count / seconds / 1e6:>6.1f} {peak_bytes / 1e6:>8.0f}",
                    flush=True,
                )


def write_profile(path: Path, events: int, threads: int) -> None:
    cargo = ["cargo", "run", "--quiet", "--release", "-p", "enclavelab-replay"]
    arguments = ["--example", "synthetic", "--", str(path), str(events), str(threads)]
    subprocess.run([*cargo, *arguments], cwd=ROOT, check=True)


def measure(path: Path, calling: str) -> list[float]:
    command = [sys.executable, __file__, "--replay", str(path), calling]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def replay(path: Path, calling: str) -> None:
    model = _native.Model(resolve_settings(calling=calling).table(), [], None, False)
    start = time.process_time()
    _native.replay_batch(path, model, lambda share: None)
    seconds = time.process_time() - start
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024]))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--replay"]:
        replay(Path(sys.argv[2]), sys.argv[3])
    else:
        main()
