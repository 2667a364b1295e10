"""How well a search uses many nodes.

`real`: a Dask scheduler and nodes as separate processes, three against one, on an objective that
sleeps, timed once the nodes have started. `simulated`: 50 nodes on a virtual clock, which skips
the time that the search would wait and counts the time that it really takes to think.

The real search has 100 trials of a second each. The runs that gauge the nodes' speed take time, and
do not count as trials.
"""

import argparse
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from math import inf
from unittest.mock import patch

import numpy as np
from common import ENCLAVELAB, interleave, ratio
from landscapes import TABLE_1, Landscape

from enclavelab.tuning.cluster.connecting import open_nodes
from enclavelab.tuning.cluster.interface import Done, Nodes, Site
from enclavelab.tuning.search.loop import TrialSearch
from enclavelab.tuning.search.trials import Budget, Evaluation

START = TABLE_1.config((0,) * len(TABLE_1.dimensions))


@contextmanager
def cluster(count: int) -> Iterator[str]:
    with ExitStack() as stack:

        def start(role: str, address: str) -> str:
            command = [*ENCLAVELAB, "node", "--role", role, address]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.terminate)
            return process.stdout.readline().split()[-1].decode()

        address = start("scheduler", "127.0.0.1:0")
        for _ in range(count):
            start("target", address)
        yield address


def warm_up(nodes: Nodes, evaluate) -> None:
    """A node starts Python once for each client, which a search of real length does not feel."""
    names = nodes.names()
    for key, name in enumerate(names):
        nodes.submit(key, partial(evaluate, START), name)
    finished = 0
    while finished < len(names):
        finished += len(nodes.wait())


def seconds_a_trial(address: str, strategy: str, trials: int, sleep: float) -> float:
    """Runs that only gauge a node's speed take time, and do not count as trials."""

    def evaluate(config, _):
        time.sleep(sleep)
        return Evaluation(1000 - (config["sthreads"] - 45) ** 2 - 9 * (config["ethreads"] - 4) ** 2)

    with open_nodes(address) as nodes:
        warm_up(nodes, evaluate)
        found = TrialSearch(
            evaluate, TABLE_1, START, strategy=strategy, budget=Budget(trials), nodes=nodes
        ).run()
    return found.elapsed / sum(not trial.reference for trial in found.trials)


def real(options: argparse.Namespace) -> None:
    with cluster(1) as one, cluster(3) as three:
        for strategy in ("spisa", "bayes"):
            run = partial(
                seconds_a_trial, strategy=strategy, trials=options.trials, sleep=options.sleep
            )
            times = interleave(
                options.rounds, {"one": partial(run, one), "three": partial(run, three)}
            )
            print(
                f"{strategy}: three nodes are {ratio(times['one'], times['three'])} times as fast "
                f"as one, over {options.trials} trials of {options.sleep} s",
                flush=True,
            )


class SimulatedNodes(Nodes):
    """It is the search's clock too."""

    def __init__(self, count: int, seconds: float) -> None:
        self._names, self._seconds = [f"node-{n}" for n in range(count)], seconds
        self._running: dict[str, tuple[float, Done]] = {}
        self._skipped = 0.0
        self.starts: list[float] = []

    def monotonic(self) -> float:
        return time.monotonic() + self._skipped

    def sleep(self, seconds: float) -> None:
        self._skipped += max(0.0, seconds)

    def names(self):
        return self._names

    def idle(self):
        return [name for name in self._names if name not in self._running]

    def submit(self, key, task, node=None):
        node = node or self.idle()[0]
        done = Done(key, task(Site()), node, self._seconds)
        self.starts.append(self.monotonic())
        self._running[node] = (self.starts[-1] + self._seconds, done)

    def wait(self, timeout=None):
        if self._running:
            first = min(end for end, _ in self._running.values())
            self.sleep(min(first - self.monotonic(), inf if timeout is None else timeout))
        ended = [node for node, (end, _) in self._running.items() if end <= self.monotonic()]
        return [self._running.pop(node)[1] for node in ended]

    def busy(self, until: float) -> float:
        work = sum(min(self._seconds, until - start) for start in self.starts)
        return work / (len(self._names) * (until - self.starts[0]))


def simulated(options: argparse.Namespace) -> None:
    nodes, landscape, noise = SimulatedNodes(50, 20), Landscape(0), np.random.default_rng(0)

    def evaluate(config, _):
        return Evaluation(landscape.measure(TABLE_1.point(config), noise))

    start, budget = TABLE_1.config(landscape.start), Budget(options.simulated_trials)
    with patch.object(import_module("enclavelab.tuning.search.loop"), "time", nodes):
        found = TrialSearch(evaluate, TABLE_1, start, budget=budget, nodes=nodes).run()
    last, gauging = nodes.starts[-1], sum(trial.reference for trial in found.trials)
    print(
        f"bayes: 50 simulated nodes are {nodes.busy(last + 20):.1%} busy from first to last, and "
        f"{nodes.busy(last):.1%} while trials remain, over {len(found.trials)} trials of 20 s "
        f"({gauging} of them gauge the nodes)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["real", "simulated"])
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--sleep", type=float, default=1.0)
    parser.add_argument("--simulated-trials", type=int, default=1000)
    options = parser.parse_args()
    for part in (real, simulated):
        if options.only in (None, part.__name__):
            part(options)


if __name__ == "__main__":
    main()
