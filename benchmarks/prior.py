"""Real emulated studies with and without the predicted prior. It needs a quiet machine.

    python benchmarks/prior.py [JOB] [--seeds 4] [--trials 24] [--rounds 5]

A recommendation's quality is judged twice: by a fit to the trials of all the studies, and by
measuring it again. The defaults take about 8 minutes.

The default job is redis over the six `mn` knobs. The manual's figure is the trials that it takes to
stay within 3% of where the search without a prior ends, by the fit. That fit explains 60% of
held-out scores, one knob dominates the job, and making the prior takes as long as 14 of these short
trials.
"""

import argparse
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import interleave, ratio
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor

from enclavelab.jobs import read_job
from enclavelab.tuning.job.evaluation import JobEvaluation
from enclavelab.tuning.job.plan import job_space, read_plan
from enclavelab.tuning.prior.predicted import predicted_prior
from enclavelab.tuning.search.loop import TrialSearch
from enclavelab.tuning.search.space import Config, Space
from enclavelab.tuning.search.trials import Budget, SearchState

EXAMPLE = Path(__file__).parent.parent / "examples/tune/redis.toml"


def recommended(study: SearchState, trials: int) -> Config:
    number = study.recommendations[min(trials, len(study.recommendations)) - 1]
    return next(trial.config for trial in study.trials if trial.number == (number or 0))


def places(space: Space, configs: list[Config]) -> np.ndarray:
    return space.encode([space.point(config) for config in configs])


def trials_to_stay(curve: np.ndarray, quality: float) -> int | None:
    """After how many trials the curve never again falls below `quality`."""
    below = np.flatnonzero(curve < quality)
    count = int(below[-1]) + 2 if len(below) else 1
    return count if count <= len(curve) else None


def by_pooled_fit(space, studies, prior, trials: int, tolerance: float) -> None:
    pooled = [t for arm in studies.values() for s in arm for t in s.trials if t.score is not None]
    configs, scores = [trial.config for trial in pooled], [trial.score for trial in pooled]
    fit = RandomForestRegressor(300, min_samples_leaf=5, oob_score=True, random_state=0)
    fit.fit(places(space, configs), scores)
    unguided = [t for study in studies["without"] for t in study.trials if t.score is not None]
    guesses = prior(np.array([space.point(trial.config) for trial in unguided]))
    rank = spearmanr(guesses, [trial.score for trial in unguided], nan_policy="omit").statistic
    print(f"The prior's rank correlation with {len(unguided)} trials chosen without it: {rank:.2f}")
    print(f"The fit to all {len(pooled)} trials explains {fit.oob_score_:.0%} of held-out scores.")

    def curve(study: SearchState) -> np.ndarray:
        return fit.predict(places(space, [recommended(study, n + 1) for n in range(trials)]))

    curves = {name: np.mean([curve(each) for each in arm], axis=0) for name, arm in studies.items()}
    print("\nThe recommendation's fitted score (emulated), as the mean over seeds")
    print("trials   without      with")
    for index, (without, guided) in enumerate(zip(curves["without"], curves["with"], strict=True)):
        print(f"{index + 1:6} {without:9.5g} {guided:9.5g}")
    quality = curves["without"][-1] - tolerance * abs(curves["without"][-1])
    needed = {name: trials_to_stay(each, quality) for name, each in curves.items()}
    print(f"\nTrials to stay within {tolerance:.0%} of where the search without a prior ends:")
    print(f"{needed['without']} without, and {needed['with'] or f'over {trials}'} with.")


def by_measuring_again(evaluation, start, studies, trials: int, rounds: int) -> None:
    half = trials // 2
    groups = {"the start": [start]}
    for name, count in (("without", trials), ("without", half), ("with", half)):
        groups[f"{name} after {count}"] = [recommended(study, count) for study in studies[name]]
    distinct = {str(config): config for group in groups.values() for config in group}

    def measure(config: Config) -> float:
        return evaluation(config).value or float("nan")

    samples = interleave(rounds, {key: partial(measure, each) for key, each in distinct.items()})
    means = {
        name: np.nanmean([samples[str(config)] for config in group], axis=0).tolist()
        for name, group in groups.items()
    }
    baseline = f"without after {trials}"
    print(f"\nMeasured again: {evaluation.plan.objective.metric} (emulated), and over {baseline}")
    for name, values in means.items():
        print(f"{name:18} {statistics.mean(values):9.5g}  {ratio(values, means[baseline])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", nargs="?", default=EXAMPLE)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--trials", type=int, default=24, help="in each study")
    parser.add_argument("--rounds", type=int, default=5, help="of measuring again")
    parser.add_argument("--tolerance", type=float, default=0.03)
    arguments = parser.parse_args()
    job = read_job(arguments.job)
    plan = read_plan(job)
    evaluation = JobEvaluation(job, plan)
    space, start = job_space(evaluation.job, plan)
    began = time.monotonic()
    prior = predicted_prior(evaluation, space, start)
    print(f"The prior took {time.monotonic() - began:.1f} s.")

    studies: dict[str, list[SearchState]] = {"without": [], "with": []}
    search = partial(TrialSearch, evaluation, space, start, budget=Budget(arguments.trials, None))
    for seed in range(arguments.seeds):
        for name in sorted(studies, reverse=bool(seed % 2)):
            guess = prior if name == "with" else None
            study = search(maximize=plan.objective.maximize, seed=seed, prior=guess).run()
            if study.interrupted:
                raise SystemExit(130)
            studies[name].append(study)
            print(f"Seed {seed}, {name}: {study.elapsed:.0f} s, {study.best}", flush=True)
    by_pooled_fit(space, studies, prior, arguments.trials, arguments.tolerance)
    if arguments.rounds:
        by_measuring_again(evaluation, start, studies, arguments.trials, arguments.rounds)


if __name__ == "__main__":
    main()
