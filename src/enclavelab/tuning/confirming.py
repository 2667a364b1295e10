"""Whether the search's winner really beats the start.

The best of many noisy trials is partly the luckiest, so no run of the search counts here.
"""

from collections.abc import Sequence
from statistics import median

from enclavelab.jobs import Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.repeats import schedule
from enclavelab.measure.statistics import FEWEST_FOR_INTERVAL, ratio
from enclavelab.results.study import Confirmation, Rerun, Side, Verdict
from enclavelab.tuning.cluster.interface import Nodes
from enclavelab.tuning.space import Config
from enclavelab.tuning.trials import Evaluate, Evaluation
from enclavelab.tuning.turns import run_in_turn

DEFAULT_ROUNDS = 9
SIDES: tuple[Side, Side] = ("start", "winner")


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
