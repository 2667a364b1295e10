"""A search as the user sees it: a line while it runs, and then parts of the study's document."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from enclavelab.core.units import counted, format_seconds
from enclavelab.jobs import Progress
from enclavelab.measure.backends.registry import backend_class
from enclavelab.measure.entries import weakest_basis
from enclavelab.measure.finding_ids import MeasurementId
from enclavelab.results import Basis, Finding
from enclavelab.results.study import Closest, Goal, Run, SearchAxis, SearchStep, TrialRun
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.plan import Limit, unit_of
from enclavelab.tuning.outcome.reruns import as_run
from enclavelab.tuning.search.space import Space
from enclavelab.tuning.search.trials import SearchState, Trial

_MOST_VALUES_LISTED = 256


def axes(space: Space) -> list[SearchAxis]:
    return [
        SearchAxis(
            name=each.name,
            count=len(each.values),
            values=[each.values[0], each.values[-1]]
            if each.ordered and len(each.values) > _MOST_VALUES_LISTED
            else list(each.values),
            ordered=each.ordered,
            log=each.log,
        )
        for each in space.dimensions
    ]


def basis(trials: Sequence[Trial], on: str) -> Basis:
    """A real runtime shows its basis only by running."""
    bases = [trial.evaluation.basis for trial in trials if trial.evaluation.basis]
    if not bases:
        return getattr(backend_class(on), "basis", "no-enclave")
    return weakest_basis(bases)


def run_command(evaluation: JobEvaluation, job_file: Path) -> list[str]:
    """With those of the study's options that a job file cannot hold."""
    mounts, launch = evaluation.settings.mounts, evaluation.launch
    if isinstance(mounts, Mapping):
        mounts = [f"{path}={kind}" for path, kind in mounts.items()]
    words = ["enclavelab", "run", str(job_file), "--on", evaluation.on]
    words += [word for mount in mounts for word in ("--mount", mount)]
    for who, processors in ("target", launch.target_cpus), ("load", launch.load_cpus):
        if processors:
            words += ["--pin", f"{who}={','.join(map(str, sorted(processors)))}"]
    if evaluation.manifest:
        words += ["--manifest", str(evaluation.manifest)]
    for name, value in evaluation.defines.items():
        words += ["-D", f"{name}={value}"]
    return words + ["--ssbd"] * evaluation.ssbd


def trial_run(trial: Trial) -> TrialRun:
    fields = vars(trial) | dict(as_run(trial.evaluation, trial.node))
    del fields["evaluation"]
    return TrialRun(**fields)


def convergence(state: SearchState, maximize: bool) -> list[SearchStep]:
    sign = 1 if maximize else -1
    values = {t.number: sign * t.score for t in state.trials if t.score is not None}
    ended = sorted(state.trials, key=lambda trial: trial.started + trial.seconds)
    steps, best = [], None
    for count, (trial, chosen) in enumerate(zip(ended, state.recommendations, strict=True), 1):
        if trial.score is not None and (best is None or trial.score > best):
            best = trial.score
        steps.append(
            SearchStep(
                trials=count,
                seconds=trial.started + trial.seconds,
                recommended=chosen,
                recommended_value=None if chosen is None else values.get(chosen),
                best_value=None if best is None else sign * best,
            )
        )
    return steps


def closest(trials: Sequence[TrialRun], limits: Sequence[Limit]) -> list[Closest]:
    """For each limit, the trial that did best by its metric."""
    found = []
    for limit in limits:
        name, maximize = limit.metric, limit.comparison.startswith(">")
        if ran := [(trial.metrics[name], trial) for trial in trials if name in trial.metrics]:
            value, trial = (max if maximize else min)(ran, key=lambda pair: pair[0])
            metric = Goal(metric=name, maximize=maximize, unit=unit_of(name))
            met = limit.holds(trial.metrics)
            found.append(
                Closest(limit=limit.text, metric=metric, value=value, config=trial.config, met=met)
            )
    return found


def oversubscription(runs: Sequence[Run], cores: int, with_load: bool) -> list[Finding]:
    """A warning if any of the emulated runs had more threads than there are cores."""
    kinds = ["peak_workers", "peak_responders"] + ["load_threads"] * with_load
    counts = (sum(run.metrics.get(kind, 0) for kind in kinds) for run in runs)
    threads = round(max(counts, default=0))
    if threads <= cores:
        return []
    return [
        Finding(
            id=MeasurementId.OVERSUBSCRIBED,
            message=f"Trials ran up to {threads} threads on {counted(cores, 'core')}, "
            "so emulated gains and weights mostly reflect oversubscription.",
            fix="Tune on a machine with as many cores as the one you will deploy on.",
        )
    ]


class ProgressLine:
    def __init__(self, progress: Progress, goal: Goal, trials: int | None) -> None:
        self._progress, self._goal, self._trials = progress, goal, trials
        self.resumed: int | None = None
        """The trials that had finished at the first look."""
        self._shown: tuple[int, int] | None = None

    def __call__(self, state: SearchState) -> None:
        done = len(state.trials)
        if self.resumed is None:
            self.resumed = done
        if self._shown == (done, state.in_flight):
            return
        self._shown = done, state.in_flight
        parts = [f"{done}/{self._trials} trials" if self._trials else counted(done, "trial")]
        if failed := sum(trial.evaluation.value is None for trial in state.trials):
            parts.append(f"{failed} failed")
        if state.in_flight > 1:
            parts.append(f"{state.in_flight} running")
        scored = [trial for trial in state.trials if trial.score is not None]
        if scored:
            best = max(scored, key=lambda trial: trial.score or 0).evaluation
            parts.append(f"best {self._goal.text(best.value)} ({best.basis})")
        fraction = 0.0
        if (left := state.seconds_left) is not None:
            parts.append(f"{format_seconds(round(left))} left")
            fraction = state.elapsed / (state.elapsed + left or 1)
        self._progress(", ".join(parts), fraction)
