"""Runs after the search: whether its winner really beats the start, and both under a rising load.

The best of many noisy trials is partly the luckiest, so no run of the search counts here.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np

from enclavelab.core.errors import BadInput, suggest
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.loads.reader import LoadReader
from enclavelab.measure.repeats import schedule
from enclavelab.measure.statistics import FEWEST_FOR_INTERVAL, ratio
from enclavelab.results.study import Confirmation, CurvePoint, LoadCurve, Rerun, Run, Side, Verdict
from enclavelab.tuning.cluster.interface import Nodes, TaskLost
from enclavelab.tuning.search.space import Config
from enclavelab.tuning.search.trials import Evaluate, Evaluation

DEFAULT_ROUNDS = 9
SIDES: tuple[Side, Side] = ("start", "winner")
_LEVELS = 6
_BEYOND = 4
"""The heaviest load, in times the job's own."""
_LEAST_SPAN = 16
# Twice this is the usual limit on open files.
_MOST_CONNECTIONS = 512


def confirm(
    evaluate: Evaluate,
    start: Config,
    winner: Config,
    nodes: Nodes[Evaluation],
    *,
    maximize: bool,
    rounds: int = DEFAULT_ROUNDS,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Confirmation:
    """`evaluate` should run the job once."""
    if winner == start:
        return Confirmation(verdict="start-is-best")
    order = list(schedule(len(SIDES), rounds, seed))
    turns = [(evaluate, (start, winner)[index]) for index in order]
    runs = run_in_turn(turns, nodes, progress, "Measuring the winner again, beside the start")
    reruns = [Rerun(side=SIDES[i], **run.model_dump()) for i, run in zip(order, runs, strict=True)]
    return judge(reruns, maximize, seed)


def judge(runs: Sequence[Rerun], maximize: bool, seed: int = 0) -> Confirmation:
    starts, winners = ([run for run in runs if run.side == side] for side in SIDES)
    before, after = ([r.value for r in each if r.value is not None] for each in (starts, winners))
    above, below = (after, before) if maximize else (before, after)
    gain = ratio(above, below, seed)
    if gain and gain.low is not None and gain.high is not None:
        better, worse = gain.low > 1, gain.high < 1
    elif min(len(above), len(below)) >= FEWEST_FOR_INTERVAL:
        # A figure that reaches 0 has no ratio, so every run must beat every run of the other.
        better, worse = min(above) > max(below), max(above) < min(below)
    else:
        better = worse = False

    verdict: Verdict
    if len(after) < len(winners):
        verdict = "fails"
    elif _broken(winners):
        verdict = "breaks-limit"
    elif better:
        verdict = "gain"
    elif _broken(starts):
        verdict = "meets-limits"
    else:
        verdict = "worse" if worse else "within-noise"
    return Confirmation(
        verdict=verdict,
        runs=list(runs),
        start_value=median(before) if before else None,
        winner_value=median(after) if after else None,
        gain=gain,
        broken_limits=_broken(winners),
        start_broken_limits=_broken(starts),
    )


def _broken(runs: Sequence[Rerun]) -> list[str]:
    """A limit is broken if it is in half of the runs, and so by the median."""
    breaking = [run for run in runs if run.broken_limits]
    return breaking[-1].broken_limits if breaking and 2 * len(breaking) >= len(runs) else []


@dataclass(frozen=True)
class RisingLoad:
    varied: str
    jobs: Mapping[int, Job]
    """The job at each level."""


def rising_load(job: Job, parameter: str | None = None) -> RisingLoad | str:
    """The job under ever more load, or why that cannot be had."""
    if parameter is not None:
        if (own := job.parameters.get(parameter)) is None:
            cause = f"The job has no parameter '{parameter}'."
            raise BadInput(cause, suggest(parameter, job.parameters))
        if own.min is not None or own.choices or type(own.value) is not int or own.value < 1:
            raise BadInput(
                f"--load-parameter needs '{parameter}' to be one whole number, "
                "which is not searched.",
                f"Write it like {parameter} = 16 under [parameters].",
            )
        levels = load_levels(own.value, 1)
        return RisingLoad(parameter, {n: job.with_parameters({parameter: n}) for n in levels})
    if job.load is None:
        return "The job has no load to raise."
    known = LoadReader(job.command(job.load.command)).connections()
    as_written = LoadReader(job.load.command)
    if known is None or as_written.connections() != known:
        return (
            "The load's command does not show its connections. Make them a parameter with one "
            "value, and name it with --load-parameter."
        )
    jobs = {}
    for level in load_levels(*known, most=_MOST_CONNECTIONS):
        changed = {"command": tuple(as_written.with_connections(level)), "connections": level}
        jobs[level] = job.model_copy(update={"load": job.load.model_copy(update=changed)})
    return RisingLoad("connections", jobs)


def load_levels(own: int, step: int, most: float = np.inf) -> list[int]:
    """Multiples of `step`, evenly spread on a log scale, with the job's own level among them."""
    top = max(own, min(max(_BEYOND * own, _LEAST_SPAN * step), most))
    levels = {step * round(level / step) for level in np.geomspace(step, top, _LEVELS)}
    nearest = min(levels, key=lambda level: abs(np.log(level / own)))
    return sorted(levels - {nearest} | {own})


def measure_curve(
    load: RisingLoad,
    evaluator: Callable[[Job], Evaluate],
    configs: Mapping[Side, Config],
    nodes: Nodes[Evaluation],
    seed: int = 0,
    progress: Progress = no_progress,
) -> LoadCurve:
    sides, levels = list(configs), list(load.jobs)
    evaluations = {level: evaluator(job) for level, job in load.jobs.items()}
    order = [
        (levels[turn // len(sides)], sides[index])
        for turn, index in enumerate(schedule(len(sides), len(levels), seed))
    ]
    turns = [(evaluations[level], configs[side]) for level, side in order]
    runs = dict(zip(order, run_in_turn(turns, nodes, progress, "Raising the load"), strict=True))
    points = [_point(load, level, side, runs[level, side]) for level in levels for side in sides]
    return LoadCurve(varied=load.varied, points=points)


def _point(load: RisingLoad, level: int, side: Side, run: Run) -> CurvePoint:
    throughput = run.metrics.get("throughput")
    latency = {
        name.removeprefix("latency."): seconds
        for name, seconds in run.metrics.items()
        if name.startswith("latency.")
    }
    derived = False
    if throughput and not latency and load.varied == "connections":
        own = load.jobs[level].load
        pipeline = own.pipeline if own and own.pipeline else 1
        latency, derived = {"mean": level * pipeline / throughput}, True  # Little's law
    return CurvePoint(
        side=side,
        level=level,
        throughput=throughput,
        latency=latency,
        derived=derived,
        error=run.error,
    )


def run_in_turn(
    turns: Sequence[tuple[Evaluate, Config]],
    nodes: Nodes[Evaluation],
    progress: Progress,
    title: str,
) -> list[Run]:
    """A run for each turn, on one node so that they compare. If it dies, all are taken again.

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
        try:
            done = nodes.run(len(runs), partial(evaluate, config), node)
        except TaskLost as lost:
            deadly[len(runs)] = as_run(Evaluation(error=str(lost)), lost.node)
            continue
        if node in (None, done.node):
            runs.append(as_run(done.value, done.node))
        else:
            runs.clear()
        node = done.node
    return runs


def as_run(evaluation: Evaluation, node: str) -> Run:
    return Run(node=node, **{k: v for k, v in vars(evaluation).items() if k in Run.model_fields})
