"""What threads, forks, pipes and locks cost under the gramine-direct that is on PATH.

    .venv/bin/python benchmarks/gramine_tasks.py [--keep]

Host calls are counted with strace, as the difference between a long run and a short one. `--keep`
stores the counts for the cost model's tests, which turn them into OCALLs.

Locks are timed without strace. One thread and then two repeat a call that never leaves the library
OS, each on a descriptor of its own, and the fastest of five runs counts. Sleeps are the process's
voluntary context switches. Under SGX each would be two OCALLs, a wait and a wake.
"""

import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

KEPT = Path(__file__).parent.parent / "crates/costs/tests/model/host_calls.csv"
LONG, SHORT = 21, 1
LOCKED_CALLS = 500_000
MANIFEST = """
libos.entrypoint = "/tasks"
loader.env.LD_LIBRARY_PATH = "/lib"
loader.insecure__use_cmdline_argv = true
fs.mounts = [
  { path = "/lib", uri = "file:{{ gramine.runtimedir() }}" },
  { path = "/tasks", uri = "file:tasks" },
]
sgx.allowed_files = ["file:tasks", "file:{{ gramine.runtimedir() }}/"]
"""


def run(folder: Path, *words: object) -> str:
    command = list(map(str, words))
    return subprocess.run(
        command, cwd=folder, check=True, capture_output=True, text=True, timeout=60
    ).stdout


def host_calls(folder: Path, task: str, count: int) -> Counter[str]:
    """A call on a socket, which is what Gramine's pipes are, has that after its name."""
    run(folder, "strace", "-f", "-y", "-o", "log", "gramine-direct", "tasks", task, count)
    calls = re.findall(r"(?m)^\d+ +(\w+)\((\d+<socket:)?", (folder / "log").read_text())
    return Counter(f"{name} socket" if socket else name for name, socket in calls)


def counted(folder: Path) -> str:
    lines = ["task,host call,count"]
    for task in ("pipe", "socketpair", "thread", "fork"):
        extra = host_calls(folder, task, LONG) - host_calls(folder, task, SHORT)
        lines += [f"{task},{call},{n / (LONG - SHORT):g}" for call, n in sorted(extra.items())]
    return "\n".join(lines) + "\n"


def timed(folder: Path, task: str, threads: int) -> tuple[float, float]:
    """The nanoseconds of a call, and the sleeps in a thousand calls."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_nvcsw
    ns = float(run(folder, "gramine-direct", "tasks", task, LOCKED_CALLS, threads))
    sleeps = resource.getrusage(resource.RUSAGE_CHILDREN).ru_nvcsw - before
    return ns, 1000 * sleeps / (LOCKED_CALLS * threads)


def main(folder: Path) -> None:
    run(
        folder,
        "cc",
        "-O2",
        "-pthread",
        "-o",
        "tasks",
        Path(__file__).resolve().with_name("tasks.c"),
    )
    (folder / "template").write_text(MANIFEST)
    run(folder, "gramine-manifest", "template", "tasks.manifest")
    counts = counted(folder)
    print(counts)
    if "--keep" in sys.argv:
        KEPT.write_text(counts)
    print("No enclave   ns, 1 thread   ns, 2 threads   ratio   sleeps in 1,000 calls")
    for task in ("getppid", "lseek", "read", "stat"):
        runs = [(timed(folder, task, 1), timed(folder, task, 2)) for _ in range(5)]
        (alone, _), (together, sleeps) = map(min, zip(*runs, strict=True))
        print(f"{task:10} {alone:14.0f} {together:15.0f} {together / alone:7.2f} {sleeps:10.2f}")


if __name__ == "__main__":
    if not (shutil.which("gramine-direct") and shutil.which("strace")):
        sys.exit("This needs gramine-direct and strace on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
