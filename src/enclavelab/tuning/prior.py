"""The replay model as a first guess for a search."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import enclavelab
from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.core.files import write_text
from enclavelab.jobs import Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.tuning.cluster.interface import Nodes, Site
from enclavelab.tuning.cluster.local import LocalNode
from enclavelab.tuning.evaluation import JobEvaluation
from enclavelab.tuning.guessing.design import Design
from enclavelab.tuning.guessing.interpolation import Interpolation
from enclavelab.tuning.guessing.replaying import check_metric, known_axes, replayed_design
from enclavelab.tuning.reads import Reads
from enclavelab.tuning.space import Config, Space
from enclavelab.tuning.strategies.interface import Prior

_DESIGN = "design.json"


def predicted_prior(
    evaluation: JobEvaluation,
    space: Space,
    start: Config,
    progress: Progress = no_progress,
    *,
    nodes: "Nodes[Design] | None" = None,
    seconds: float = 12,
) -> Prior:
    """Record the job, replay it at many points for about `seconds`, and guess between them.

    With a cluster's `nodes`, which must be idle, one of them does that. The replays are cached,
    so the same study gets the same prior. Raises BadInput if the model has nothing to say.
    """
    check_metric(evaluation)
    if not known_axes(evaluation, space, start):
        raise BadInput(
            "The replay model knows none of the parameters "
            f"({', '.join(dimension.name for dimension in space.dimensions)}).",
            "Leave out --prior. It knows settings, and a parameter named 'threads'.",
        )
    cluster = None if isinstance(nodes, LocalNode) else nodes
    task = partial(replayed_design, evaluation, space, start, seconds)

    def make(folder: Path) -> list[Path]:
        before = (reads := Reads(evaluation.job)).scan()
        design = _on_node(cluster, task, progress) if cluster else task(Site(), progress)
        write_text(folder / _DESIGN, design.model_dump_json())
        return [Path(reads.home, name) for name, _ in before.items() & reads.scan().items()]

    recipe = {
        "release": enclavelab.__version__,
        "study": evaluation.fingerprint(),
        "folder": evaluation.job.folder,
        "space": [(each.name, json.dumps(list(each.values))) for each in space.dimensions],
        "start": start,
        "machine": "cluster" if cluster else sorted(os.sched_getaffinity(0)),
    }
    design = Design.model_validate_json((cached("priors", recipe, make) / _DESIGN).read_bytes())
    return partial(_scores, Interpolation(space, design), evaluation.plan.objective.maximize)


def _scores(guess: Interpolation, maximize: bool, points: NDArray[np.int64]) -> NDArray[np.float64]:
    return guess(points) if maximize else -guess(points)


def _on_node(nodes: "Nodes[Design]", task: "partial[Design]", progress: Progress) -> Design:
    progress("Recording and replaying the job on a node")
    nodes.submit(-1, task)
    while not (done := nodes.wait()):
        pass
    return done[0].value
