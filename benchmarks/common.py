"""What the benchmarks share: programs and jobs, timing, interleaved rounds, and ratios.

A ratio is the median of the ratios of interleaved rounds, with its 95% bootstrap interval.
"""

import random
import resource
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from enclavelab.jobs import Job, Launch

PROGRAMS = Path(__file__).parent.parent / "tests/programs"
ENCLAVELAB = (sys.executable, "-m", "enclavelab")
QUIET = Launch(output="capture")


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float


def timed(*command: object, **options: Any) -> Timing:
    """One run of a command, with its output dropped. `options` are those of `subprocess.run`."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True, **options)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def compiled(source: Path, folder: Path, *flags: str) -> Path:
    """The C program in `folder`, where it is built once."""
    program = folder / source.stem
    if not program.exists():
        subprocess.run(["cc", *flags, "-pthread", "-o", program, source], check=True)
    return program


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def redis_job(requests: int, keys: int = 1, clients: int = 50) -> Job:
    """GETs over `keys` keys of 200 bytes."""
    client = ["redis-benchmark", "-h", "{host}", "-p", "{port}", "--csv", "-r", str(keys)]
    return Job(
        target={
            "command": ["redis-server", "--bind", "{host}", "--port", "{port}", "--save", ""],
            "port": free_port(),
        },
        load={
            "prepare": [*client, "-t", "set", "-d", "200", "-P", "50", "-n", str(3 * keys + 9999)],
            "command": [*client, "-t", "get", "-c", str(clients), "-n", str(requests)],
        },
    )


def interleave(rounds: int, trials: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Run every trial once in each round, in a new order each time."""
    samples: dict[str, list[float]] = {name: [] for name in trials}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(trials), len(trials)):
            samples[name].append(trials[name]())
    return samples


def ratio(samples: list[float], baseline: list[float]) -> str:
    """The median of the rounds' ratios, with its 95% bootstrap interval."""
    ratios = [sample / base for sample, base in zip(samples, baseline, strict=True)]
    draws = random.Random(0)
    medians = [statistics.median(draws.choices(ratios, k=len(ratios))) for _ in range(2000)]
    cuts = statistics.quantiles(medians, n=40)
    return f"{statistics.median(ratios):.3f} ({cuts[0]:.3f} to {cuts[-1]:.3f})"
