"""The replay model as a first guess for a search.

The model knows the parameters that have a `setting`, those of a runtime's keys that stand for a
setting, and the parameter that gives the job's threads, which it extrapolates from one count. It
guesses throughput and time. For any latency, its guess is the mean at peak load. The guess is the
same along every other parameter, and takes no account of limits or of the rest of a manifest. A
changed job, program or data file gets a new prior.

It models the processors that the target really has. The load's threads share them, unless the load
is pinned apart or on another node. With more polling threads than cores, the replay gives the
direction of an effect better than its size. For redis and memcached over the `scone` space on two
cores, its guess rests almost wholly on `ethreads`, and it sees no effect of `sthreads` once there
are enough.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import enclavelab
from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.core.files import scratch_path, write_text
from enclavelab.jobs import Launch, Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.settings import job_keys, job_settings
from enclavelab.measure.backends.registry import backend_class
from enclavelab.platforms import Settings
from enclavelab.predict.advice.replayer import Replayer, replayer_for
from enclavelab.predict.advice.threads_parameter import threads_parameter
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.workers import working
from enclavelab.runtimes.processors import target_processors, usable
from enclavelab.runtimes.registry import runtime_of_backend
from enclavelab.tuning.cluster.interface import LocalNode, Nodes, Site
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.files import NamedFiles
from enclavelab.tuning.job.plan import LATENCY
from enclavelab.tuning.prior.design import Interpolation, ReplayedPoints, explore
from enclavelab.tuning.search.space import Config, Point, Space
from enclavelab.tuning.strategies.interface import Prior

_DESIGN = "design.json"
_PROBES = 8


def predicted_prior(
    evaluation: JobEvaluation,
    space: Space,
    start: Config,
    progress: Progress = no_progress,
    *,
    nodes: "Nodes[ReplayedPoints] | None" = None,
    seconds: float = 12,
) -> Prior:
    """Record the job, replay it at many points for about `seconds`, and guess between them.

    With a cluster's `nodes`, which must be idle, one of them does that. The replays are cached,
    so the same study gets the same prior. Raises BadInput if the model has nothing to say.
    """
    metric, served = evaluation.plan.objective.metric, evaluation.job.load is not None
    of_load = metric == "throughput" or LATENCY.fullmatch(metric)
    if not (metric == "seconds" or (served and of_load)):
        raise BadInput(
            f"The replay model has no guess at {metric}.",
            "Leave out --prior. It guesses seconds, and a load's throughput and latency.",
        )
    if not known_axes(evaluation, space, start):
        raise BadInput(
            "The replay model knows none of the parameters "
            f"({', '.join(dimension.name for dimension in space.dimensions)}).",
            "Leave out --prior. It knows settings, and a parameter named 'threads'.",
        )
    cluster = None if isinstance(nodes, LocalNode) else nodes
    task = partial(replayed_design, evaluation, space, start, seconds)

    def make(folder: Path) -> list[Path]:
        before = (reads := NamedFiles(evaluation.job)).scan()
        if cluster:
            progress("Recording and replaying the job on a node")
        design = cluster.run(-1, task).value if cluster else task(Site(), progress)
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
    kept = cached("priors", recipe, make) / _DESIGN
    design = ReplayedPoints.model_validate_json(kept.read_bytes())
    guess, sign = Interpolation(space, design), 1 if evaluation.plan.objective.maximize else -1
    return lambda points: sign * guess(points)


def known_axes(evaluation: JobEvaluation, space: Space, start: Config) -> list[int]:
    """The dimensions that set the job's threads, or change the settings of a replay."""
    threads, _ = threads_parameter(evaluation.job) or (None, [])
    usual, axes = _seen(evaluation, start), []
    for axis, dimension in enumerate(space.dimensions):
        probes = dimension.values[:: max(len(dimension.values) // _PROBES, 1)]
        configs = (start | {dimension.name: value} for value in probes)
        if dimension.name == threads or any(_seen(evaluation, c) != usual for c in configs):
            axes.append(axis)
    return axes


def replayed_design(
    evaluation: JobEvaluation,
    space: Space,
    start: Config,
    seconds: float,
    site: Site,
    progress: Progress = no_progress,
) -> ReplayedPoints:
    """Record the job once at `site`, on a copy of its files, and replay that."""
    name, counts = threads_parameter(evaluation.job) or ("", [1])
    # One thread shows nothing of how several would share the work.
    count = next((count for count in counts if count > 1), 1)
    job = evaluation.configured(start | ({name: count} if name else {})).job
    job, launch = site.adapt(evaluation.runnable(job, None), evaluation.launch)
    native, objective = _without_enclave(evaluation.on), evaluation.plan.objective
    with scratch_path() as scratch, working() as workers:
        first = _settings(evaluation, start)
        cpus = target_processors(first, launch)
        quiet = replace(launch, output="capture", target_cpus=cpus, on_copy=True)
        profile = record(job, scratch, launch=quiet, progress=progress)

        def prepared(config: Config) -> tuple[Replayer, Settings]:
            settings, clients = _on_this_machine(_settings(evaluation, config), launch, profile)
            make = partial(replayer_for, profile, settings, workers, clients)
            return workers.once(clients, make), settings

        def predict(point: Point) -> float | None:
            config = space.config(point)
            try:
                made, settings = prepared(config)
                threads = made.threads
                if name in config and made.scaling != "fixed":
                    threads = max(round(threads * int(config[name]) / count), 1)
                replay = made.replay(settings, threads, native)
            except BadInput:
                return None  # It would hang, or its settings conflict.
            if LATENCY.fullmatch(objective.metric):
                # Little's law, for clients that each wait for their answer.
                return (replay.connections or 1) / made.throughput(replay)
            is_rate = objective.metric == "throughput"
            return made.throughput(replay) if is_rate else max(replay.seconds, 1e-9)

        prepared(start)  # What is wrong with the recording itself is for the user to hear.
        design = explore(
            predict,
            space,
            space.point(start),
            known_axes(evaluation, space, start),
            maximize=objective.maximize,
            seconds=seconds,
            workers=workers,
            tell=lambda share: progress("Replaying for the prior", share),
        )
    if len(distinct := set(design.values)) == 1:
        outcome = "fail" if None in distinct else "do equally well"
        raise BadInput(
            f"The replay model expects {job.name} to {outcome} in every configuration.",
            "Leave out --prior.",
        )
    return design


def _without_enclave(on: str) -> bool:
    if runtime := runtime_of_backend(on):
        return on != next(iter(runtime.backends()))  # only its first is for real hardware
    return backend_class(on).basis == "native"


def _settings(evaluation: JobEvaluation, config: Config) -> Settings:
    job = evaluation.job.with_parameters(config)
    runtime, changes = runtime_of_backend(evaluation.on), {}
    if runtime and runtime.owns_model:
        changes = runtime.settings_of(job_keys(job, evaluation.configuration))
    if runtime and (calling := runtime.always_calls):
        changes |= {"runtime": runtime.priced_as(calling), "calling": calling}
    return job_settings(job, evaluation.settings, changes)


def _seen(evaluation: JobEvaluation, config: Config) -> object:
    """What a replay can tell of a configuration. None if its settings conflict."""
    with suppress(BadInput):
        table = _settings(evaluation, config).table()
        return (table["cores"], table["smt"]) if _without_enclave(evaluation.on) else table
    return None


def _on_this_machine(settings: Settings, launch: Launch, profile: Profile) -> tuple[Settings, int]:
    """With the target's real processors; and how many of the load's threads must share them."""
    processors = set(usable(target_processors(settings, launch)))
    run, clients = profile.run, 0
    if run.load_command and not launch.load_elsewhere:
        allowed = set(usable(launch.load_cpus))
        threads = (run.load and run.load.threads) or run.load_threads or 1
        clients = max(threads - len(allowed - processors), 0) if allowed & processors else 0
    return with_values(settings, cores=len(processors), smt=1), clients
