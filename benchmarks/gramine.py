"""Predicted OCALLs and generated sizes, against the gramine-direct that is on PATH.

    .venv/bin/python benchmarks/gramine.py [PROGRAM...]

Host calls are counted with strace, and the prediction is given the manifest that is run. strace
slows a program many times over, so what depends on speed is kept out of both sides:
- A server's load has one connection, so that each poll returns one request.
- wrk pauses between requests. lighttpd reads again at once after a reply, and polls only if the
  next request has not come yet.
- Sleeps are left out, because a background thread makes more of them in a longer run.
A batch job is run long and short. The difference is its work, without start-up; the whole long
run is shown too. Sizes are checked in another run, with the usual load and no strace.
They are of the largest process: its VmPeak at exit, and its host threads, Gramine's helpers too.

A whole run has about 1,800 host calls more than predicted: Gramine's launcher, its start-up, and
hashing and loading the libraries. A prediction puts those in its start-up time, not in its OCALLs.
"""

import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import under_gramine
from enclavelab.core.units import parse_size
from enclavelab.jobs import run_job
from enclavelab.predict import predict

# Fewer requests, over one connection.
LOAD_WORDS = {"20000": "2000", "-d1s": "-d4s", "-c16": "-c1", "16": "1", "50": "1"}
PAUSE = "function delay() return 20 end"
LONG, SHORT = 200, 1
SLEEPS = ("nanosleep", "clock_nanosleep")
# The OCALLs that a host call is under SGX, where that is not one.
OCALLS = {"stat": 3} | dict.fromkeys(("mmap", "munmap", "mprotect", "madvise", "getsockname"), 0)
OCALLS |= dict.fromkeys(("rt_sigreturn", "rt_sigprocmask", "clock_gettime"), 0)


def host_calls(log: Path, start: float, end: float) -> Counter[str]:
    """As OCALLs, by the program's syscall that each thread was in."""
    calls: Counter[str] = Counter()
    serving: dict[str, str] = {}
    last: dict[str, int] = {}
    for line in log.read_text(errors="replace").splitlines():
        thread, when, rest = line.split(None, 2)
        cause, inside = serving.get(thread, "start-up"), start <= float(when) <= end
        if trapped := re.search(r"si_syscall=__NR_(\w+)", rest):
            # The line before was the program's own call, which never reached the host.
            calls[cause] -= last.pop(thread, 0)
            serving[thread] = trapped[1]
        elif call := re.match(r"(\w+)\(", rest):
            random = call[1] == "read" and "</dev/urandom>" in rest
            last[thread] = OCALLS.get(call[1], 1) if inside and not random else 0
            calls[cause] += last[thread]
        if inside and re.match(r"(stat\(|<\.\.\. stat resumed>).* ENOENT ", rest):
            calls[cause] -= OCALLS["stat"] - 1  # It ends at the failed open.
    return calls


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def ocalls(name: str, rounds: int = LONG) -> tuple[float, float]:
    """Predicted and counted: a server's for each operation, a batch job's in all."""
    with scratch() as folder:
        job = under_gramine.job_for(name, folder, rounds)
        if job.load:
            words = [LOAD_WORDS.get(word, word) for word in job.load.command]
            if Path(words[0]).name == "wrk":
                (folder / "pause.lua").write_text(PAUSE)
                words[1:1] = ["-s", f"{folder}/pause.lua"]
            load = job.load.model_copy(update={"command": words})
            job = job.model_copy(update={"load": load})
        profile, _ = under_gramine.prepared(job, folder)
        prediction = predict(profile, under_gramine.SETTINGS, manifest=folder / "out/app.manifest")
        strace = ["strace", "-D", "-f", "-y", "-ttt", "-e", "signal=SIGSYS", "-o", f"{folder}/log"]
        outcome = run_job(job, under_gramine.launch(folder, strace))
        ends = (outcome.window_start_ns, outcome.window_end_ns)
        start, end = (time.time() - time.monotonic() + ns / 1e9 for ns in ends)
        calls = host_calls(folder / "log", start, end)
    counted = calls.total() - sum(calls[sleep] for sleep in SLEEPS)
    slept = sum(line.ocalls for line in prediction.syscalls if line.name in SLEEPS)
    return (
        (prediction.counts.ocalls - slept) / (prediction.operations or 1),
        counted / (outcome.load.operations if job.load else 1),
    )


def ocall_rows(name: str) -> Iterator[tuple[str, float, float]]:
    predicted, counted = ocalls(name)
    if name in under_gramine.servers.SERVERS:
        yield "per operation", predicted, counted
    else:
        predicted_short, counted_short = ocalls(name, SHORT)
        yield "work", predicted - predicted_short, counted - counted_short
        yield "whole run", predicted, counted


def size_row(name: str) -> str:
    with scratch() as folder:
        job = under_gramine.job_for(name, folder)
        _, configuration = under_gramine.prepared(job, folder)
        peak, threads = under_gramine.reported_sizes(job, folder)
    values = {value.key: value.value for value in configuration.values}
    size, slots = values["sgx.enclave_size"], int(values["sgx.max_threads"])
    verdict = "fits" if peak <= parse_size(size) and threads <= slots else "TOO SMALL"
    return f"{name:10} {size:>7} {peak / 2**20:7.0f}M {slots:6} {threads:8}  {verdict}"


if __name__ == "__main__":
    if not (shutil.which("gramine-direct") and shutil.which("strace")):
        sys.exit("This needs gramine-direct and strace on PATH.")
    chosen = sys.argv[1:] or under_gramine.PROGRAMS
    print("OCALLs                    predicted no-enclave   error")
    for program in chosen:
        for what, ours, theirs in ocall_rows(program):
            error = ours / theirs - 1
            print(f"{program:10} {what:13} {ours:10.2f} {theirs:10.2f} {error:+7.1%}", flush=True)
    print("\nSizes      enclave   VmPeak  slots  threads  (VmPeak and threads: no-enclave)")
    for program in chosen:
        print(size_row(program), flush=True)
