"""Fits the simulated workloads' instruction counts, which the SSE paper does not give.

Each total is fitted to its workload's EX-B slowdown. The share that is spent in syscalls is fitted
to SSE-OFFCPU's gain over EX-L on Server SGX. No other figure is looked at.

With --set it fits under other assumptions, and then shows how far the paper's figures are.
"""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path

import tomlkit
from scipy.optimize import brentq

from enclavelab.research import chip as simulation
from enclavelab.research.chip.settings import read_overrides
from enclavelab.research.suite.papers import published

FOLDER = Path(simulation.__file__).parent
PUBLISHED = {each.id: each.published for each in published(FOLDER / "paper.toml").figures}
TOTALS = {
    "Server SGX": ("server", "sgx", "sgx_instructions"),
    "Server SEV": ("server", "sev", "sev_instructions"),
    "Database": ("database", "sgx", "instructions"),
}
MOST_INSTRUCTIONS = 200_000
MOST_SHARE = 0.5
ASSUMED: dict[str, float] = {}


def fitted(name: str, instructions: float, share: float) -> dict[str, float]:
    workload, _, key = TOTALS[name]
    return {f"{workload}.{key}": round(instructions), f"{workload}.syscall_share": share}


def ratio(name: str, over: str, under: str, instructions: float, share: float) -> float:
    workload, boundary, _ = TOTALS[name]
    first, second = simulation.simulate(
        workload,
        boundary=boundary,
        designs=[over, under],
        workers=[64],
        overrides=ASSUMED | fitted(name, instructions, share),
    ).results
    return first.throughput / second.throughput


def root(error: Callable[[float], float], high: float, tolerance: float) -> float:
    """Where `error` is zero between 0 and `high`, or else the end at which it is least."""
    error = cache(error)
    if error(0) * error(high) > 0:
        return min(0, high, key=lambda end: abs(error(end)))
    return float(brentq(error, 0, high, xtol=tolerance))


@cache
def total(name: str, share: float) -> int:
    def error(instructions: float) -> float:
        return 1 / (ratio(name, "bl", "ex-b", instructions, share) - 1) - 1 / wanted

    wanted = PUBLISHED[f"ex-b.{name}"] - 1
    return round(round(root(error, MOST_INSTRUCTIONS, 50), -2))


@cache
def gain_error(share: float) -> float:
    name = "Server SGX"
    gain = ratio(name, "sse-offcpu", "ex-l", total(name, share), share)
    return gain - PUBLISHED[f"offcpu-gain.{name}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--write", action="store_true", help="save them in workloads.toml")
    choice.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    arguments = parser.parse_args()
    ASSUMED.update(read_overrides(arguments.set))
    share = float(round(root(gain_error, MOST_SHARE, 0.002), 3))
    values = {
        key: value
        for name in TOTALS
        for key, value in fitted(name, total(name, share), share).items()
    }
    print(*(f"{key} = {value}" for key, value in values.items()), sep="\n")
    print(f"The fitted SSE-OFFCPU gain is {gain_error(share):+.2f} from the published one.")
    if share in (0, MOST_SHARE):
        print("The share is at the end of its range, so it is a bound and not a fit.")
    if arguments.write:
        settings = tomlkit.parse((FOLDER / "workloads.toml").read_text())
        for name, value in values.items():
            workload, key = name.split(".")
            settings[workload][key] = value
        (FOLDER / "workloads.toml").write_text(tomlkit.dumps(settings))
    if ASSUMED:
        paper = simulation.simulate_paper(overrides=ASSUMED | values).paper
        worst = max(paper.judged, key=lambda name: abs(paper.errors[name]))
        print(f"mean error {paper.mean_error:.1%}, worst {paper.errors[worst]:+.0%} ({worst})")


if __name__ == "__main__":
    main()
