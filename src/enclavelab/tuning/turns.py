"""Runs that are compared with one another, and so take turns on one node."""

from collections.abc import Sequence
from functools import partial

from enclavelab.jobs import Progress
from enclavelab.nodes.interface import Nodes
from enclavelab.results.study import Run
from enclavelab.tuning.space import Config
from enclavelab.tuning.trials import Evaluate, Evaluation


def run_in_turn(
    turns: Sequence[tuple[Evaluate, Config]],
    nodes: Nodes[Evaluation],
    progress: Progress,
    title: str,
) -> list[Run]:
    """A run for each turn. If the node dies, all of them are taken again on another."""
    runs: list[Run] = []
    while len(runs) < len(turns):
        progress(title, len(runs) / len(turns))
        evaluate, config = turns[len(runs)]
        nodes.submit(len(runs), partial(evaluate, config), runs[0].node if runs else None)
        while not (ended := nodes.wait()):
            pass
        if runs and ended[0].node != runs[0].node:
            runs.clear()
        else:
            runs.append(as_run(ended[0].value, ended[0].node))
    return runs


def as_run(evaluation: Evaluation, node: str) -> Run:
    return Run(
        node=node,
        value=evaluation.value,
        metrics=dict(evaluation.metrics),
        broken_limits=list(evaluation.broken_limits),
        error=evaluation.error,
        log=evaluation.log,
    )
