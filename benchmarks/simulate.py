"""How fast the chip model is, and how its time and memory grow with the cores.

    .venv/bin/python benchmarks/simulate.py [rates] [paper] [scaling] [--quick]

`rates` is line accesses a second of CPU time on one host core, with 64 workers. Cachegrind runs in
the same rounds, on a loop in which each load and store is to another line, with its start-up taken
out. It models one core's caches, with no coherence, mesh or time. `paper` is the wall time of the
command. `scaling` gives each worker the same work, in a fresh process whose peak memory is shown.
Accesses that only warm the caches take time but are not counted. `--quick` checks that it all runs.

A third to two thirds of the accesses miss the L1, and each miss books every link of several
packets, cycle by cycle. That booking is the largest cost.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import ENCLAVELAB, compiled, interleave, ratio, timed

from enclavelab.research.chip import DESIGNS, simulate
from enclavelab.results.simulation import Result

QUICK = "--quick" in sys.argv
ROUNDS = 1 if QUICK else 3
WORKLOADS = [("server", "sgx"), ("server", "sev"), ("database", "sgx")]
FEW_REQUESTS = [f"{name}.requests=8" for name in ("server", "database")] if QUICK else []
REQUESTS_EACH = {"server": 1, "database": 1} if QUICK else {"server": 8, "database": 32}
PEER_PAGES = 5_000 if QUICK else 100_000
PEER = "Cachegrind"


def rates() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = compiled(Path(__file__).with_name("line_copies.c"), Path(folder), "-O2")
        trials = {
            f"{workload} {boundary} {design}": partial(our_rate, workload, boundary, design)
            for workload, boundary in WORKLOADS
            for design in DESIGNS
        }
        samples = interleave(ROUNDS, {**trials, PEER: partial(peer_rate, program)})
    print(f"{'':30} {'M accesses/s':>12}  over {PEER}")
    for name, each in samples.items():
        print(f"{name:30} {statistics.median(each) / 1e6:>12.1f}  {ratio(each, samples[PEER])}")


def our_rate(workload: str, boundary: str, design: str) -> float:
    result, seconds = simulated(workload, boundary, design, 64, FEW_REQUESTS)
    return result.accesses / seconds


def simulated(
    workload: str, boundary: str, design: str, cores: int, overrides: list[str]
) -> tuple[Result, float]:
    # Each cluster of sse-software gives one core to its responder.
    workers = cores
    if design.startswith("sse-software"):
        workers -= cores // (int(design.split("-")[2]) + 1)
    start = time.process_time()
    simulation = simulate(
        workload,
        boundary=boundary,
        designs=[design],
        workers=[workers],
        cores=cores,
        overrides=overrides,
    )
    return simulation.results[0], time.process_time() - start


def peer_rate(program: Path) -> float:
    (few, short), (many, long) = (cachegrind(program, pages) for pages in (0, PEER_PAGES))
    return (many - few) / (long - short)


def cachegrind(program: Path, pages: int) -> tuple[int, float]:
    """Its data accesses, and its CPU time. The caches are the chip's L1s and its whole L2."""
    output = program.with_suffix(".out")
    caches = ["--I1=32768,4,64", "--D1=32768,4,64", "--LL=16777216,8,64"]
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", f"--cachegrind-out-file={output}"]
    seconds = timed(*tool, *caches, program, pages, stderr=subprocess.DEVNULL).cpu_seconds
    lines = dict(line.split(":", 1) for line in output.read_text().splitlines() if ":" in line)
    counts = dict(zip(lines["events"].split(), map(int, lines["summary"].split()), strict=True))
    return counts["Dr"] + counts["Dw"], seconds


def paper() -> None:
    settings = [f"--set={setting}" for setting in FEW_REQUESTS]
    seconds = timed(*ENCLAVELAB, "simulate", "--paper", *settings).seconds
    processors = len(os.sched_getaffinity(0))
    print(f"--paper: {seconds:.1f} s of wall time on {processors} processors")


def scaling() -> None:
    print(f"{'':20} cores  M accesses   M hops   CPU s  ns/(access+hop)  peak MB")
    for workload in REQUESTS_EACH:
        for design in ["sse-offcpu"] if QUICK else ["ex-l", "sse-oncpu", "sse-offcpu"]:
            for cores in (64, 256, 1024):
                command = [sys.executable, __file__, "--case", workload, design, str(cores)]
                command += ["--quick"] * QUICK
                ran = subprocess.run(command, stdout=subprocess.PIPE, check=True)
                accesses, hops, seconds, peak_bytes = json.loads(ran.stdout)
                print(
                    f"{f'{workload} {design}':20} {cores:>5} {accesses / 1e6:>11.1f} "
                    f"{hops / 1e6:>8.1f} {seconds:>7.2f} {seconds / (accesses + hops) * 1e9:>16.1f}"
                    f" {peak_bytes / 1e6:>8.0f}",
                    flush=True,
                )


def one_case(workload: str, design: str, cores: int) -> None:
    requests = f"{workload}.requests={cores * REQUESTS_EACH[workload]}"
    result, seconds = simulated(workload, "sgx", design, cores, [requests])
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps([result.accesses, result.mesh.hops, seconds, peak_bytes]))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--case"]:
        one_case(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        parts = {part.__name__: part for part in (rates, paper, scaling)}
        for name in [each for each in sys.argv[1:] if each != "--quick"] or parts:
            parts[name]()
