"""Throughput against latency as the load rises, for the start and for the winner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from enclavelab.core.errors import BadInput, suggest
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.loads.reader import LoadReader
from enclavelab.measure.repeats import schedule
from enclavelab.results.study import CurvePoint, LoadCurve, Run, Side
from enclavelab.tuning.cluster.interface import Nodes
from enclavelab.tuning.space import Config
from enclavelab.tuning.trials import Evaluate, Evaluation
from enclavelab.tuning.turns import run_in_turn

_LEVELS = 6
_BEYOND = 4
"""The heaviest load, in times the job's own."""
_LEAST_SPAN = 16
# Twice this is the usual limit on open files.
_MOST_CONNECTIONS = 512


@dataclass(frozen=True)
class RisingLoad:
    varied: str
    jobs: Mapping[int, Job]
    """The job at each level."""


def rising_load(job: Job, parameter: str | None = None) -> RisingLoad | str:
    """The job under ever more load, or why that cannot be had."""
    if parameter is not None:
        levels = load_levels(_own_level(job, parameter), 1)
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


def _own_level(job: Job, name: str) -> int:
    if name not in job.parameters:
        raise BadInput(f"The job has no parameter '{name}'.", suggest(name, job.parameters))
    parameter = job.parameters[name]
    value = parameter.value
    if parameter.min is not None or parameter.choices or type(value) is not int or value < 1:
        raise BadInput(
            f"--load-parameter needs '{name}' to be one whole number, which is not searched.",
            f"Write it like {name} = 16 under [parameters].",
        )
    return value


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
