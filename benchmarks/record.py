"""What recording costs: CPU for each operation of redis and of Flask; profile size.

Usage: python benchmarks/record.py [ROUNDS [KEYS]]
       python benchmarks/record.py flask [ROUNDS]

strace is so slow that it is left out unless STRACE is set in the environment.
The Flask rows need a `gunicorn` on PATH that can import Flask, and `ab`.

The servers stay up side by side, pinned to one core with the load on the other, and are loaded in
shuffled rounds. Each figure is the server's CPU time for a GET over the native server's in the same
round. Recording has page sampling on, and includes the collector. A second native server shows the
noise. The manual's figure is the median of 60 rounds with one key, and that for strace is from a
run of its own.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from common import free_port, interleave, ratio, redis_job

from enclavelab import _native
from enclavelab.jobs import Job, Launch, run_job, serve
from enclavelab.jobs.server import RunningServer
from enclavelab.profiles.recording import record
from enclavelab.profiles.recording.session import recording

REQUESTS = 10_000
PINNED = Launch(target_cpus=[0], load_cpus=[1])
OTHERS = ["strace -f -c"] if os.environ.get("STRACE") else []
FLASK_REQUESTS = 3000
FLASK_APP = """
from flask import Flask

app = Flask(__name__)


@app.get("/")
def index():
    return {"squares": [n * n for n in range(20)]}
"""


def cpu_of_other_threads() -> float:
    """The recorders' collectors are the only other threads of this process that work."""
    return time.process_time() - time.thread_time()


def cpu_per_operation(server: RunningServer, with_collector: bool) -> Callable[[], float]:
    def trial() -> float:
        before = cpu_of_other_threads()
        outcome = server.run_load()
        collector = cpu_of_other_threads() - before if with_collector else 0
        return (outcome.cpu_seconds + collector) / REQUESTS

    return trial


def overhead(rounds: int = 80, keys: int = 1) -> None:
    with ExitStack() as stack:
        trials = {}
        for name in ("native", "native again", "record --no-stacks", "record", *OTHERS):
            job, launch = redis_job(REQUESTS, keys), PINNED
            if name.startswith("record"):
                session = recording(job, launch, _native.MAX_SPOOL_BYTES, stacks=name == "record")
                launch, _ = stack.enter_context(session)
            elif name.startswith("strace"):
                launch = replace(launch, prefix=["strace", "-f", "-c", "-o", os.devnull])
            server = stack.enter_context(serve(job, launch))
            server.prepare()
            trials[name] = cpu_per_operation(server, name.startswith("record"))
        samples = interleave(rounds, trials)
    native = samples.pop("native")
    print(f"redis GET, {keys:,} keys: {statistics.median(native) * 1e6:.1f} us of CPU natively")
    for name, values in samples.items():
        print(f"  {name:18} {ratio(values, native)}")
    with_and_without = zip(samples["record"], samples["record --no-stacks"], native, strict=True)
    points = [100 * (stacks - plain) / bare for stacks, plain, bare in with_and_without]
    print(f"  {'stacks add':18} {statistics.median(points):.1f} points")


def flask_job(folder: str) -> Job:
    """A handler that does next to nothing, so that the recorder's share is as large as it gets."""
    Path(folder, "app.py").write_text(FLASK_APP)
    client, url = ["ab", "-q", "-c", "4", "-n"], "http://{host}:{port}/"
    return Job(
        target={
            "command": ["gunicorn", "--bind", "{host}:{port}", "app:app"],
            "port": free_port(),
            "cwd": folder,
        },
        load={"prepare": [*client, "50", url], "command": [*client, str(FLASK_REQUESTS), url]},
    )


def python_server(rounds: int = 30) -> None:
    """Each round starts a new server, since stacks are sampled most densely at first.

    What the recorder leaves in the profile as the program's own time lowers a predicted slowdown.
    """
    kept: dict[str, list[float]] = {"record --no-stacks": [], "record": []}
    with tempfile.TemporaryDirectory() as folder:

        def cpu_seconds(name: str) -> float:
            job = flask_job(folder)
            if name not in kept:
                return run_job(job, PINNED).cpu_seconds
            profile = record(job, Path(folder, "profile"), stacks=name == "record", launch=PINNED)
            kept[name].append((profile.totals.user_ns + profile.totals.kernel_ns) / 1e9)
            return profile.run.cpu_seconds

        samples = interleave(rounds, {n: partial(cpu_seconds, n) for n in ("native", *kept)})
    native = samples.pop("native")
    print(f"Flask: {statistics.median(native) / FLASK_REQUESTS * 1e6:.0f} us of CPU natively")
    for name, values in samples.items():
        print(f"  {name:18} {ratio(values, native)}, in the profile {ratio(kept[name], native)}")


def profile_sizes() -> None:
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)"
    with tempfile.TemporaryDirectory() as folder:
        script = (
            f"pragma cache_size = 50; create table t(k, v); create index i on t(k); {rows} "
            "insert into t select random(), randomblob(50) from n;"
        )
        jobs = {
            "redis": redis_job(200_000),
            "sqlite3": Job(target={"command": ["sqlite3", f"{folder}/rows.db", script]}),
        }
        for name, job in jobs.items():
            profile = record(job, Path(folder, "profile"))
            size = profile.path.stat().st_size / profile.events
            print(f"{name}: {profile.events:,} events, {size:.1f} bytes each")


if __name__ == "__main__":
    if sys.argv[1:2] == ["flask"]:
        python_server(*map(int, sys.argv[2:]))
    else:
        overhead(*map(int, sys.argv[1:]))
        profile_sizes()
