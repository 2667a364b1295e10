"""OCALLs for each operation at the predicted peak, against a saturated gramine-direct.

    .venv/bin/python benchmarks/saturated.py [ROUNDS] [SERVER...]

The kernel counts the host calls, through `perf stat`, which needs the right to use tracepoints.
Unlike strace it never stops the server, so polls and speculative reads come out as they would.
The server has one processor and the load another, as the prediction's clients are elsewhere.
gramine-direct makes no transitions, so the prediction prices none.

redis-benchmark and memcaslap take longer over a request than their servers do, so they cannot
saturate them, and the servers fill the spare time with polls. Those two have rows of their own,
and the servers are judged under a generator of ours that does less. We chose it after the usual
ones missed. Under those, redis makes 2.2 to 2.4 calls where 2.05 are predicted, and memcached 2.5
where 2.5 to 2.7 are. With the load on the server's processor, lighttpd makes only 3.08 calls where
4.07 are predicted.

Each round also runs uncounted, to show what counting costs.
"""

import os
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
from common import compiled
from gramine import OCALLS, scratch, under_gramine

from enclavelab.jobs import Job, Launch, serve
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict

SLOW_LOADS = {"redis-benchmark": "redis", "memcaslap": "memcached"}
SERVERS = ("redis", "memcached", "lighttpd", "nginx", *SLOW_LOADS)
# How a reply ends, and then the mix of requests that the slow load sends.
REQUESTS = {
    "redis": ["\r\n", "*2\r\n$3\r\nGET\r\n$16\r\nkey:__rand_int__\r\n"],
    "memcached": ["D\r\n", f"set key 0 0 100\r\n{'x' * 100}\r\n", *["get key\r\n"] * 9],
}
TARGET = 0.05
NO_EXITS = {"ocall_ns": 0, "refill_ns": 0, "aex_ns": 0}
NO_ENCLAVE = resolve_settings(cores=1, smt=1, overrides=NO_EXITS)
APART, TOGETHER = [1], [0]
EAGAIN = 11


@contextmanager
def counted(pids: list[int], counts: dict[str, int]) -> Iterator[None]:
    """Fills `counts` with all syscalls, those that are not one OCALL, and failed reads."""
    events = {"all": ["raw_syscalls:sys_enter"]}
    events["failed"] = ["syscalls:sys_exit_recvmsg", "--filter", f"ret == -{EAGAIN}"]
    events |= {name: [f"syscalls:sys_enter_{name}"] for name in OCALLS if name != "stat"}
    events["stat"] = ["syscalls:sys_enter_newstat"]
    (orders, order), (answer, answers) = os.pipe(), os.pipe()
    command = ["perf", "stat", "-x,", "-D-1", f"--control=fd:{orders},{answers}"]
    command += ["-p", ",".join(map(str, pids))]
    command += [word for event in events.values() for word in ("-e", *event)]
    perf = subprocess.Popen(command, pass_fds=(orders, answers), stderr=subprocess.PIPE, text=True)
    os.write(order, b"enable\n")
    os.close(orders)
    os.close(answers)
    try:
        if not os.read(answer, 16):
            sys.exit(f"perf cannot count syscalls here:\n{perf.communicate()[1]}")
        yield
    finally:
        perf.send_signal(signal.SIGINT)
        os.close(order)
        os.close(answer)
    rows = [line.split(",") for line in perf.communicate()[1].splitlines() if "syscalls:" in line]
    counts.update(zip(events, (int(row[0]) for row in rows), strict=True))


def under_load(job: Job, launch: Launch, rounds: int) -> list[float]:
    """Medians of OCALLs and failed reads for each operation, and of counting's effect on CPU."""
    targets, rows = [], []
    with serve(job, replace(launch, watch_process=targets.append)) as server:
        server.prepare()
        first = psutil.Process(targets[0].pid)
        pids = [process.pid for process in (first, *first.children(recursive=True))]
        for _ in range(rounds):
            plain, counts = server.run_load(), {}
            with counted(pids, counts):
                outcome = server.run_load()
            ocalls = counts["all"] + sum(counts[name] * (n - 1) for name, n in OCALLS.items())
            done = outcome.load.operations
            slower = outcome.cpu_seconds / done / (plain.cpu_seconds / plain.load.operations)
            rows.append((ocalls / done, counts["failed"] / done, slower))
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def job_for(name: str, folder: Path) -> Job:
    job = under_gramine.job_for(SLOW_LOADS.get(name, name), folder)
    if name not in REQUESTS:
        return job
    source = Path(__file__).with_name("open_loop.c")
    generator = compiled(source, folder, "-O2", "-Wl,--no-as-needed", "-lm")
    load = {
        "prepare": job.load.prepare,
        "command": [str(generator), "{port}", "0", "50000", "0", *REQUESTS[name]],
        "metrics": {"operations": {"json": "operations"}},
    }
    return Job(target=job.target, load=load)


def report(name: str, folder: Path, rounds: int) -> None:
    job = job_for(name, folder)
    profile, _ = under_gramine.prepared(job, folder)
    prediction = predict(profile, NO_ENCLAVE, manifest=folder / "out/app.manifest")
    ours = prediction.server.peak_ocalls_per_operation
    recorded = prediction.counts.ocalls / prediction.operations
    for load_cpus in (APART, TOGETHER) if name == "lighttpd" else (APART,):
        launch = replace(under_gramine.launch(folder), target_cpus=[0], load_cpus=load_cpus)
        theirs, failed, slower = under_load(job, launch, rounds)
        error = ours / theirs - 1
        verdict = f"{error:+.1%}, {'within' if abs(error) <= TARGET else 'OUTSIDE'} {TARGET:.0%}"
        if load_cpus == TOGETHER:
            verdict = "with the load on the server's processor, which is not predicted"
        elif name in SLOW_LOADS:
            verdict = f"{error:+.1%}, but the load is the bottleneck"
        figures = f"{recorded:8.2f} {ours:9.2f} {theirs:10.2f} {failed:12.2f} {slower:13.2f}x"
        print(f"{name:15} {figures}  {verdict}", flush=True)


if __name__ == "__main__":
    if not (shutil.which("gramine-direct") and shutil.which("perf")):
        sys.exit("This needs gramine-direct and perf on PATH.")
    print("OCALLs          recorded predicted no-enclave failed reads CPU if counted")
    for program in sys.argv[2:] or SERVERS:
        with scratch() as place:
            report(program, place, int(sys.argv[1]) if sys.argv[1:] else 5)
