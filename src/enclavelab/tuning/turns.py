"""Runs that are compared with one another, and so take turns on one node."""

from collections.abc import Sequence
from functools import partial

from enclavelab.jobs import Progress
from enclavelab.results.study import Run
from enclavelab.tuning.cluster.interface import Nodes
from enclavelab.tuning.cluster.lost import TaskLost
from enclavelab.tuning.space import Config
from enclavelab.tuning.trials import Evaluate, Evaluation


def run_in_turn(
    turns: Sequence[tuple[Evaluate, Config]],
    nodes: Nodes[Evaluation],
    progress: Progress,
    title: str,
) -> list[Run]:
    """A run for each turn. If the node dies, all of them are taken again on another.

    A turn that kills every node it is tried on has failed, and is not taken again.
    """
    runs: list[Run] = []
    deadly: dict[int, Run] = {}
    node = None
    while len(runs) < len(turns):
        progress(title, len(runs) / len(turns))
        if len(runs) in deadly:
            runs.append(deadly[len(runs)])
            continue
        evaluate, config = turns[len(runs)]
        nodes.submit(len(runs), partial(evaluate, config), node)
        try:
            while not (ended := nodes.wait()):
                pass
        except TaskLost as lost:
            deadly[len(runs)] = as_run(Evaluation(error=str(lost)), lost.node)
            continue
        if node in (None, ended[0].node):
            runs.append(as_run(ended[0].value, ended[0].node))
        else:
            runs.clear()
        node = ended[0].node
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
