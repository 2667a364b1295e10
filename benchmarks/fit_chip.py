"""Sets the simulated workloads' instruction counts, which the SSE paper does not give.

workloads.toml has Linux's syscalls. Each application gets the instructions that leave those the
share of its time that `bench sse/interactivity` measures. No figure of the paper is looked at.

thin.toml is fitted to the paper: each application's instructions to its EX-B slowdowns, and one
scale for all syscalls to SSE-OFFCPU's gain over EX-L on Server SGX.
"""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import fmean

import tomlkit
from scipy.optimize import brentq

from enclavelab.research.chip import simulate
from enclavelab.research.chip.settings import THIN, WORKLOADS
from enclavelab.research.chip.study import DATABASE, SEV, SGX, in_syscalls
from enclavelab.research.chip.study import WORKLOADS as NAMED
from enclavelab.research.suite.papers import published
from enclavelab.results.simulation import Result

PUBLISHED = {each.id: each.published for each in published(THIN.with_name("paper.toml")).figures}
PROGRAMS = {"server": (SGX, SEV), "database": (DATABASE,)}
MEASURED_SHARES = {"server": 0.91, "database": 0.89}
"""native_syscall_share of sse-server and sse-database, in a virtual machine on an AMD EPYC."""
REQUESTS = {"server.requests": 400, "database.requests": 1600}
MOST_INSTRUCTIONS = 200_000
MOST_SCALE = 0.25


def run(name: str, designs: list[str], instructions: float, scale: float) -> list[Result]:
    workload, boundary, *_ = NAMED[name]
    given = {f"{workload}.instructions": round(instructions), f"{workload}.syscall_scale": scale}
    return simulate(
        workload, boundary=boundary, designs=designs, workers=[64], overrides=REQUESTS | given
    ).results


def ratio(name: str, over: str, under: str, instructions: float, scale: float) -> float:
    first, second = run(name, [over, under], instructions, scale)
    return first.throughput / second.throughput


def root(error: Callable[[float], float], high: float, tolerance: float) -> float:
    """Where `error` is zero between 0 and `high`, or else the end at which it is least."""
    error = cache(error)
    if error(0) * error(high) > 0:
        return min(0, high, key=lambda end: abs(error(end)))
    return float(brentq(error, 0, high, xtol=tolerance))


def calibrated(program: str) -> int:
    def error(instructions: float) -> float:
        [result] = run(PROGRAMS[program][0], ["bl"], instructions, 1.0)
        return result.worker_seconds / in_syscalls(result) - 1 / MEASURED_SHARES[program]

    return round(round(root(error, MOST_INSTRUCTIONS, 100), -2))


@cache
def fitted(program: str, scale: float) -> int:
    """One count for both boundaries, between those that each would ask for."""

    def error(instructions: float) -> float:
        return fmean(
            (PUBLISHED[f"ex-b.{name}"] - 1) / (ratio(name, "bl", "ex-b", instructions, scale) - 1)
            - 1
            for name in PROGRAMS[program]
        )

    return round(round(root(error, MOST_INSTRUCTIONS, 200), -2))


def gain_error(scale: float) -> float:
    gain = ratio(SGX, "sse-offcpu", "ex-l", fitted("server", scale), scale)
    return gain - PUBLISHED[f"offcpu-gain.{SGX}"]


def report(path: Path, values: dict[str, dict[str, float]], write: bool) -> None:
    print(f"{path.name}: {values}")
    if write:
        settings = tomlkit.parse(path.read_text())
        for program, table in values.items():
            settings[program].update(table)
        path.write_text(tomlkit.dumps(settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="save them in the two files")
    write = parser.parse_args().write
    report(WORKLOADS, {each: {"instructions": calibrated(each)} for each in PROGRAMS}, write)
    scale = float(round(root(gain_error, MOST_SCALE, 0.004), 3))
    thin = {
        each: {"instructions": fitted(each, scale), "syscall_scale": scale} for each in PROGRAMS
    }
    report(THIN, thin, write)
    if scale in (0, MOST_SCALE):
        print("The scale is at the end of its range, so it is a bound and not a fit.")


if __name__ == "__main__":
    main()
