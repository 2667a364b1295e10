"""What the replay model expects of a job's configurations, on the machine that runs them."""

from contextlib import suppress
from dataclasses import replace

from enclavelab.core.errors import BadInput
from enclavelab.core.files import scratch_path
from enclavelab.jobs import Job, Launch, Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.settings import job_keys, job_settings
from enclavelab.platforms import Settings
from enclavelab.predict.advice.study import Study, study
from enclavelab.predict.advice.threads_parameter import threads_parameter
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.workers import working
from enclavelab.runtimes.gramine.running.keys import settings_of
from enclavelab.runtimes.processors import target_processors, usable
from enclavelab.tuning.cluster.interface import Site
from enclavelab.tuning.evaluation import JobEvaluation
from enclavelab.tuning.guessing.design import Design, explore
from enclavelab.tuning.objective import LATENCY
from enclavelab.tuning.space import Config, Point, Space

_NO_ENCLAVE = ("native", "gramine-direct")
_ALWAYS_MN = ("scone", "sgx-lkl")
_PROBES = 8


def check_metric(evaluation: JobEvaluation) -> None:
    metric, served = evaluation.plan.objective.metric, evaluation.job.load is not None
    if not (
        metric == "seconds" or (served and (metric == "throughput" or LATENCY.fullmatch(metric)))
    ):
        raise BadInput(
            f"The replay model has no guess at {metric}.",
            "Leave out --prior. It guesses seconds, and a load's throughput and latency.",
        )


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
) -> Design:
    """Record the job once at `site`, on a copy of its files, and replay that."""
    name, counts = threads_parameter(evaluation.job) or ("", [1])
    # One thread shows nothing of how several would share the work.
    count = next((count for count in counts if count > 1), 1)
    job = evaluation.configured(start | ({name: count} if name else {})).job
    job, launch = site.adapt(evaluation.runnable(job, None), evaluation.launch)
    native, objective = evaluation.on in _NO_ENCLAVE, evaluation.plan.objective
    with scratch_path() as scratch, working() as workers:
        first = _settings(evaluation, start)
        cpus = target_processors(first, launch)
        quiet = replace(launch, output="capture", target_cpus=cpus, on_copy=True)
        profile = record(job, scratch, launch=quiet, progress=progress)

        def prepared(config: Config) -> tuple[Study, Settings]:
            settings, clients = _on_this_machine(_settings(evaluation, config), launch, profile)
            return workers.once(
                clients, lambda: study(profile, settings, workers, clients)
            ), settings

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
    _refuse_blank(design, job)
    return design


def _settings(evaluation: JobEvaluation, config: Config) -> Settings:
    job = evaluation.job.with_parameters(config)
    changes = settings_of(job_keys(job, evaluation.configuration))
    if evaluation.on in _ALWAYS_MN:
        changes |= {"runtime": "scone", "calling": "mn"}
    return job_settings(job, evaluation.settings, changes)


def _seen(evaluation: JobEvaluation, config: Config) -> object:
    """What a replay can tell of a configuration. None if its settings conflict."""
    with suppress(BadInput):
        table = _settings(evaluation, config).table()
        return (table["cores"], table["smt"]) if evaluation.on in _NO_ENCLAVE else table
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


def _refuse_blank(design: Design, job: Job) -> None:
    distinct = set(design.values)
    if len(distinct) == 1:
        outcome = "fail" if None in distinct else "do equally well"
        raise BadInput(
            f"The replay model expects {job.name} to {outcome} in every configuration.",
            "Leave out --prior.",
        )
