"""Tuning a job: the search, the winner's second measurement, and what follows from them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.files import check_writable
from enclavelab.core.machine import this_machine
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.fields import Value
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.statistics import FEWEST_FOR_INTERVAL
from enclavelab.platforms import SettingOptions
from enclavelab.results.study import LoadCurve, Side, Study
from enclavelab.runtimes.processors import usable
from enclavelab.tuning.cluster.connecting import open_nodes
from enclavelab.tuning.cluster.interface import Nodes
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.files import NamedFiles, as_written
from enclavelab.tuning.job.plan import NO_METRIC, job_space, plan_and_rest
from enclavelab.tuning.outcome import describing
from enclavelab.tuning.outcome.best_files import write_best
from enclavelab.tuning.outcome.describing import ProgressLine
from enclavelab.tuning.outcome.folder import FAILURE_LOG, FailureLog
from enclavelab.tuning.outcome.reruns import DEFAULT_ROUNDS, confirm, measure_curve, rising_load
from enclavelab.tuning.search.loop import StartFailed, TrialSearch
from enclavelab.tuning.search.space import Config
from enclavelab.tuning.search.trials import SearchState
from enclavelab.tuning.storage.changed_files import ChangedFiles
from enclavelab.tuning.storage.database import current_study, offering_fresh
from enclavelab.tuning.storage.secrets import refuse_secret_values, shareable
from enclavelab.tuning.storage.store import LOAD_PLACE, open_store
from enclavelab.tuning.strategies.registry import strategy_class


def tune(
    job: Job,
    settings: SettingOptions | None = None,
    *,
    start: Mapping[str, Value] | None = None,
    prior: str | None = None,
    study: Path | str | None = None,
    name: str | None = None,
    fresh: bool = False,
    cluster: str | None = None,
    tls: Path | None = None,
    rounds: int = DEFAULT_ROUNDS,
    load_curve: bool = True,
    load_parameter: str | None = None,
    output: Path | str | None = None,
    progress: Progress = no_progress,
    notify: Callable[[str], None] = lambda _: None,
    **arguments: Any,
) -> Study:
    """Search for the job's best configuration, or go on from where the same call stopped.

    Other `arguments` override the keys of the job's [tune] table (`spaces` is its `space`), or
    are `JobEvaluation`'s, such as `on`. `start` overrides the job's defaults. Trials are kept in
    the study `name` of the file or URL `study`. The winner is measured again `rounds` times, and
    the configuration to use is written to the folder `output`. `notify` is told what the user
    should know before a long search.

    Raises BadInput for what cannot be run, and JobFailed if the start fails. Ctrl-C raises
    nothing once trials have begun: see the result's `interrupted`. If no configuration keeps the
    limits, none is written: see `beyond_limits` and `closest`.

    `enclavelab.report.csv.write_csv(study, path)` writes a row for each trial. Studies cannot be
    compared with each other: compare two runs of their best.toml instead.
    """
    plan, running = plan_and_rest(job, arguments)
    evaluator: Callable[..., JobEvaluation] = partial(
        JobEvaluation, settings=settings, on_cluster=cluster is not None, **running
    )
    evaluation = evaluator(job, plan)
    on, launch, goal = evaluation.on, evaluation.launch, plan.objective
    space, defaults = job_space(evaluation.job, plan)
    first = defaults | dict(start or {})
    space, best = space.including(first), first
    refuse_secret_values(space)
    _check(plan.strategy, prior, rounds)
    numbers = {option: _number(option, value) for option, value in plan.options.items()}
    rising = rising_load(job, load_parameter) if load_curve else None
    folder = None if output is None else _usable_folder(Path(output))
    storage = study or f"{job.name}.study.db"
    # Another way of searching is another study, so it can share the file.
    way = filter(None, (on, plan.strategy, prior, f"seed{plan.seed}" if plan.seed else None))
    name, place = current_study(storage, name or "-".join(way), fresh)
    owner = f"{name} in {place}"
    line = ProgressLine(progress, goal, plan.budget.trials)
    log = FailureLog(folder, owner, evaluation.secrets)
    inputs = ChangedFiles(NamedFiles(evaluation.job, place), on_cluster=cluster is not None)
    fingerprint = {**evaluation.fingerprint(), "prior": prior}
    for note in evaluation.notes:
        notify(note)

    def watch(state: SearchState) -> None:
        line(state)
        log(state)

    def finished(result: Study) -> Study:
        inputs.may_still_run &= result.interrupted
        store.close()
        insecure = evaluation.configured(best).risks
        findings = [*result.findings, *inputs.findings()]
        return shareable(_with(result, insecure=insecure, findings=findings), evaluation.secrets)

    with (
        offering_fresh(bool(evaluation.left_out)),
        _unknown_metric_as_bad_input(),
        open_nodes(cluster, tls) as nodes,
        open_store(
            storage, name, fingerprint | _load_place(job, nodes), evaluation.secrets, inputs
        ) as store,
    ):
        guess = None
        if prior:
            from enclavelab.tuning.prior.predicted import predicted_prior

            guess = predicted_prior(evaluation, space, first, progress, nodes=nodes)
        state = TrialSearch(
            evaluation,
            space,
            first,
            maximize=goal.maximize,
            strategy=plan.strategy,
            options=numbers,
            budget=plan.budget,
            seed=plan.seed,
            prior=guess,
            nodes=nodes,
            store=store,
            watch=watch,
        ).run()
        trials = [describing.trial_run(trial) for trial in state.trials]
        basis = describing.basis(state.trials, on)
        result = Study(
            machine=this_machine(),
            settings=evaluation.configured(first).settings,
            basis=basis,
            on=on,
            command=as_written(job).command(),
            image=as_written(job).image_use(),
            name=name,
            storage=place,
            strategy=plan.strategy,
            options=dict(plan.options),
            prior=prior,
            seed=plan.seed,
            runs=plan.runs,
            budget_trials=plan.budget.trials,
            budget_seconds=plan.budget.seconds,
            objective=goal,
            space=describing.axes(space),
            start=first,
            trials=trials,
            resumed=line.resumed or 0,
            seconds=state.elapsed,
            stopped=state.stopped,
            interrupted=state.interrupted,
            speeds=state.speeds,
            convergence=describing.convergence(state, goal.maximize),
            winner=state.best,
            best=first,
            notes=list(evaluation.notes),
            failure_log=log.path and str(log.path),
        )
        if basis == "emulated" and (cluster is None or launch.target_cpus):
            cores = len(launch.target_cpus or usable(None))
            shared = cluster is None and not (launch.target_cpus and launch.load_cpus)
            result = _with(result, findings=describing.oversubscription(trials, cores, shared))
        try:
            if state.interrupted:
                return finished(result)
            winner = state.best
            if winner is not None:
                confirmation = confirm(
                    evaluator(job, plan.model_copy(update={"runs": 1})),
                    first,
                    winner,
                    nodes,
                    maximize=goal.maximize,
                    rounds=rounds,
                    seed=plan.seed,
                    progress=progress,
                )
                best = winner if confirmation.adopted else first
                result = _with(result, confirmation=confirmation, best=best)
            if result.beyond_limits:
                return finished(_with(result, closest=describing.closest(trials, plan.bounds)))
            if folder:
                notes = list(result.notes)
                files = write_best(evaluation, best, folder, owner, notes.append)
                command = describing.run_command(evaluation, files[0])
                result = _with(
                    result, files=list(map(str, files)), run_command=command, notes=notes
                )
            progress("Weighing the parameters")
            from enclavelab.tuning.weights import parameter_weights  # scikit-learn takes a second

            searched = [trial for trial in state.trials if not trial.reference]
            result = _with(result, weights=parameter_weights(space, searched))
            if isinstance(rising, str):
                result = _with(result, load_curve=LoadCurve(skipped=rising))
            elif rising:
                sides: dict[Side, Config] = {"start": first}
                if winner is not None and winner != first:
                    sides["winner"] = winner
                at_level = partial(evaluator, plan=plan)
                curve = measure_curve(rising, at_level, sides, nodes, plan.seed, progress)
                result = _with(result, load_curve=curve)
        except KeyboardInterrupt:
            result = _with(result, interrupted=True)
        return finished(result)


@contextmanager
def _unknown_metric_as_bad_input() -> Iterator[None]:
    """Only a run shows which metrics there are, and it may have been on another machine."""
    try:
        yield
    except StartFailed as error:
        _, found, rest = error.cause.partition(NO_METRIC)
        if found:
            raise BadInput(found + rest, error.fix, error.output) from None
        raise


def _load_place(job: Job, nodes: Nodes[Any]) -> dict[str, str]:
    """A load beside its server takes its processors and uses no network, so the figures differ."""
    if job.load is None or job.target.port is None:
        return {}
    return {LOAD_PLACE: "on a load node" if nodes.settle_loads() else "beside the server"}


def _with(study: Study, **changes: object) -> Study:
    return study.model_copy(update=changes)


def _check(strategy: str, prior: str | None, rounds: int) -> None:
    if prior not in (None, "predicted"):
        raise BadInput(f"There is no prior '{prior}'.", suggest(str(prior), ["predicted"]))
    if not strategy_class(strategy).uses_prior and prior:
        raise BadInput(f"{strategy} cannot use a prior.", "Use --strategy bayes.")
    if rounds < FEWEST_FOR_INTERVAL:
        raise BadInput(
            f"--rounds {rounds} gives the gain no interval.", f"Give {FEWEST_FOR_INTERVAL} or more."
        )


def _number(option: str, value: Value) -> float:
    if isinstance(value, str):
        raise BadInput(f"The option {option} cannot be {value!r}.", "Give a number, unquoted.")
    return value


def _usable_folder(folder: Path) -> Path:
    """Fail before the search rather than after it, and make nothing yet."""
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not existing.is_dir():
        raise BadInput(f"{existing} is not a folder.", "Give -o a folder for the configuration.")
    check_writable(existing / FAILURE_LOG)
    return folder
