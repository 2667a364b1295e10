"""A running search in one line: its progress, the best so far and the time left."""

from enclavelab.core.units import counted, format_seconds
from enclavelab.jobs import Progress
from enclavelab.results.study import Goal
from enclavelab.tuning.standing import Standing


class Watcher:
    def __init__(self, progress: Progress, goal: Goal, trials: int | None) -> None:
        self._progress, self._goal, self._trials = progress, goal, trials
        self.resumed: int | None = None
        """The trials that had finished at the first look."""
        self._shown: tuple[int, int] | None = None

    def __call__(self, standing: Standing) -> None:
        done = len(standing.trials)
        if self.resumed is None:
            self.resumed = done
        if self._shown == (done, standing.in_flight):
            return
        self._shown = done, standing.in_flight
        parts = [f"{done}/{self._trials} trials" if self._trials else counted(done, "trial")]
        if failed := sum(trial.evaluation.value is None for trial in standing.trials):
            parts.append(f"{failed} failed")
        if standing.in_flight > 1:
            parts.append(f"{standing.in_flight} running")
        scored = [trial for trial in standing.trials if trial.score is not None]
        if scored:
            best = max(scored, key=lambda trial: trial.score or 0).evaluation
            parts.append(f"best {self._goal.text(best.value)} ({best.basis})")
        fraction = 0.0
        if (left := standing.seconds_left) is not None:
            parts.append(f"{format_seconds(round(left))} left")
            fraction = standing.elapsed / (standing.elapsed + left or 1)
        self._progress(", ".join(parts), fraction)
