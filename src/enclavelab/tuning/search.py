"""The search: a strategy is asked for a point whenever a node is idle, and told the score."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

from enclavelab.core.errors import BadInput, JobFailed, suggest
from enclavelab.nodes.interface import Done, Nodes
from enclavelab.nodes.local import LocalNode
from enclavelab.nodes.lost import TaskLost
from enclavelab.tuning.journal import Begun, History, Journal
from enclavelab.tuning.space import Config, Point, Space
from enclavelab.tuning.speeds import Speeds
from enclavelab.tuning.strategies.interface import Asked, Prior, Setup, Strategy, Told
from enclavelab.tuning.strategies.registry import strategy_class
from enclavelab.tuning.trials import Evaluate, Evaluation, Trial

_REFERENCE_SHARE = 0.25
"""The most of a budget in trials that goes to gauging the nodes."""
_RECOMMENDING_SHARE = 0.05
"""The most of the time that goes to recommending while other nodes may be waiting."""
_POLL_SECONDS = 1.0


class StartFailed(JobFailed):
    """The configuration that the search starts from cannot be run."""


@dataclass(frozen=True)
class Budget:
    """Whichever ends first. Both count what was spent before a resume."""

    trials: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.trials is not None and not (isinstance(self.trials, Integral) and self.trials > 0):
            raise BadInput(f"The budget is {self.trials!r} trials.", "Give a whole number from 1.")
        if self.seconds is not None and not self.seconds > 0:
            raise BadInput(f"The budget is {self.seconds!r} seconds.", "Give more than 0.")


@dataclass(frozen=True)
class Standing:
    trials: list[Trial]
    """Those that have finished, by rising number. One in flight leaves a gap."""
    best: Config | None
    """The strategy's recommendation."""
    recommendations: list[int | None]
    """The number of the recommended trial after the first trial to finish, the second, ..."""
    in_flight: int
    elapsed: float
    seconds_left: float | None
    speeds: dict[str, float]
    """Of the nodes that were gauged, beside the one that ran the start."""
    stopped: str = ""
    """Why the search has ended, once it has."""
    interrupted: bool = False


def search(
    evaluate: Evaluate,
    space: Space,
    start: Config,
    *,
    maximize: bool = True,
    strategy: str = "bayes",
    options: Mapping[str, float] | None = None,
    budget: Budget,
    seed: int = 0,
    prior: Prior | None = None,
    nodes: Nodes[Evaluation] | None = None,
    store: Journal | None = None,
    watch: Callable[[Standing], None] | None = None,
    start_may_fail: bool = False,
    convergence: bool = True,
) -> Standing:
    """Search from `start`, or from where the search in `store` stopped.

    Ctrl-C returns what has been found so far. Without `convergence` the strategy is asked for
    its recommendation only at the end.
    """
    kind, options = strategy_class(strategy), dict(options or {})
    for name in options:
        if name not in kind.OPTIONS:
            raise BadInput(f"{strategy} has no option '{name}'.", suggest(name, kind.OPTIONS))
    space = space.including(start)
    nodes, store = nodes or LocalNode(), store or Journal()
    slots = max(1, len(nodes.idle()))
    setup = Setup(space, space.point(start), seed, budget.trials, slots, prior, options)
    run = _Search(evaluate, kind(setup), maximize, budget, nodes, store, start_may_fail)
    first = {name: repr(value) for name, value in space.config(setup.start).items()}
    method = {"strategy": strategy, "option": options, "seed": seed, "start of": first}
    try:
        with _uninterrupted():
            run.take_up(store.load(space, maximize, method))
        stopped, interrupted = run.to_the_end(watch, convergence), False
    except KeyboardInterrupt:
        stopped, interrupted = "interrupted", True
    run.recommend()
    standing = replace(run.standing(), seconds_left=0.0, stopped=stopped, interrupted=interrupted)
    if watch:
        watch(standing)
    return standing


class _Search:
    def __init__(
        self,
        evaluate: Evaluate,
        strategy: Strategy,
        maximize: bool,
        budget: Budget,
        nodes: Nodes[Evaluation],
        journal: Journal,
        start_may_fail: bool,
    ) -> None:
        self.evaluate, self.strategy, self.budget = evaluate, strategy, budget
        self.nodes, self.journal, self.start_may_fail = nodes, journal, start_may_fail
        self.space, self.start = strategy.space, strategy.setup.start
        self.sign = 1 if maximize else -1
        self.speeds = Speeds()
        self.begun: list[Begun] = []
        self.references = 0
        self.seen: set[str] = set()
        """The nodes, past and present."""
        self.unfinished: list[Begun] = []
        """Left in flight by an earlier search, and not yet run again."""
        self.flying: dict[int, tuple[str, float]] = {}
        """Where and when each trial in flight began."""
        self.finished: dict[int, Trial] = {}
        self.first_scored: dict[Point, int] = {}
        self.recommended: dict[int, int] = {}
        self.next_recommending = 0.0
        self.origin = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.origin

    def take_up(self, history: History) -> None:
        self.begun, self.recommended = history.begun, history.recommended
        self.references = sum(begun.reference for begun in self.begun)
        events: list[tuple[float, Asked | Told]] = [
            (b.after, Asked(b.number, b.point)) for b in self.begun[1:] if not b.reference
        ]
        for order, trial in enumerate(history.finished):
            self._gauge(trial)
            self._keep(trial)
            if not trial.reference:
                events.append((order + 0.5, self._told(trial)))
        if events:
            self.strategy.resume([event for _, event in sorted(events, key=lambda e: e[0])])
        self.unfinished = [begun for begun in self.begun if begun.number not in self.finished]
        spent = max((trial.started + trial.seconds for trial in history.finished), default=0.0)
        self.origin = time.monotonic() - spent

    def to_the_end(self, watch: Callable[[Standing], None] | None, convergence: bool) -> str:
        recommended_at = len(self.finished)
        while True:
            # A node whose result has yet to be collected waits for it, which takes no time.
            taken = {node for node, _ in self.flying.values()}
            idle = [node for node in self.nodes.idle() if node not in taken]
            more_to_fill = self._fill(idle)
            if not self.flying:
                if reason := self._spent() or self.strategy.finished:
                    return reason
                if idle:
                    return "the strategy has nothing more to try"
            due = len(self.flying) <= 1 or self.elapsed >= self.next_recommending
            if convergence and due and recommended_at < len(self.finished):
                self.recommend()
                recommended_at = len(self.finished)
            if watch:
                watch(self.standing())
            ended = self._wait(0 if more_to_fill else _POLL_SECONDS)
            with _uninterrupted():
                for done in ended:
                    self._finish(done)

    def recommend(self) -> None:
        began = self.elapsed
        point = self.strategy.recommend() if self.first_scored else None
        number = None if point is None else self.first_scored.get(point)
        if number is not None and number != next(reversed(self.recommended.values()), None):
            self.recommended[len(self.finished)] = number
            self.journal.recommend(self.recommended)
        self.next_recommending = began + (self.elapsed - began) / _RECOMMENDING_SHARE

    def standing(self) -> Standing:
        number = None
        counts = range(1, len(self.finished) + 1)
        recommendations = [number := self.recommended.get(count, number) for count in counts]
        return Standing(
            trials=[trial for _, trial in sorted(self.finished.items())],
            best=None if number is None else dict(self.finished[number].config),
            recommendations=list(recommendations),
            in_flight=len(self.flying),
            elapsed=self.elapsed,
            seconds_left=self._seconds_left(),
            speeds=dict(self.speeds.by_node),
        )

    def _seconds_left(self) -> float | None:
        limits = [] if self.budget.seconds is None else [self.budget.seconds - self.elapsed]
        if self.budget.trials is not None and (count := len(self.finished)):
            spent = max(trial.started + trial.seconds for trial in self.finished.values())
            limits.append(spent / count * self.budget.trials - self.elapsed)
        return max(0.0, min(limits)) if limits else None

    def _spent(self) -> str | None:
        count, budget = len(self.finished) + len(self.flying), self.budget
        if budget.trials is not None and count >= budget.trials:
            return "the budget of trials is spent"
        if budget.seconds is not None and count and self.elapsed >= budget.seconds:
            return "the budget of time is spent"
        return None

    def _fill(self, idle: list[str]) -> bool:
        """Each trial leaves as soon as it is proposed. True if it broke off to collect results."""
        gauging, pause = self._can_gauge(idle), self.elapsed + _POLL_SECONDS
        for node in idle:
            if self._spent():
                break
            if self.unfinished:
                begun = self.unfinished.pop(0)
            elif not self.begun:
                begun = self._begin(self.start)
            elif gauging and self.speeds.due(node) and not self.strategy.finished:
                begun = self._begin(self.start, reference=True)
            elif 0 in self.finished and (point := self.strategy.ask(len(self.begun))) is not None:
                begun = self._begin(point)
            else:
                continue
            self.flying[begun.number] = node, self.elapsed
            task = partial(self.evaluate, self.space.config(begun.point))
            self.nodes.submit(begun.number, task, node)
            if self.elapsed > pause and node != idle[-1]:
                return True
        return False

    def _can_gauge(self, idle: list[str]) -> bool:
        """Whether there are nodes to compare, and the budget pays for gauging them all."""
        self.seen.update(idle)
        if len(self.seen) < 2:
            return False
        due = sum(map(self.speeds.due, idle)) - (not self.begun)
        wanted = max(len(self.seen) - 1, self.references + due)
        return self.budget.trials is None or wanted <= _REFERENCE_SHARE * self.budget.trials

    def _begin(self, point: Point, reference: bool = False) -> Begun:
        begun = Begun(len(self.begun), tuple(map(int, point)), reference, len(self.finished))
        with _uninterrupted():
            self.journal.begin(begun)
        self.begun.append(begun)
        self.references += reference
        return begun

    def _wait(self, timeout: float) -> list[Done[Evaluation]]:
        try:
            return self.nodes.wait(timeout)
        except TaskLost as lost:  # A configuration may be what kills its nodes.
            seconds = self.elapsed - self.flying[lost.key][1]
            return [Done(lost.key, Evaluation(error=str(lost)), lost.node, seconds)]

    def _finish(self, done: Done[Evaluation]) -> None:
        begun, evaluation = self.begun[done.key], done.value
        if evaluation.value is not None and not math.isfinite(evaluation.value):
            error = f"The objective is {evaluation.value}."
            evaluation = replace(evaluation, value=None, error=error)
        config, (_, started) = self.space.config(begun.point), self.flying.pop(done.key)
        trial = Trial(
            done.key, config, evaluation, None, done.node, started, done.seconds, begun.reference
        )
        self._gauge(trial)
        if evaluation.value is not None and not evaluation.broken_limits:
            score = self.speeds.corrected(self.sign * float(evaluation.value), done.node)
            trial = replace(trial, score=score)
        self.journal.finish(trial, len(self.finished))
        self._keep(trial)
        if not trial.reference:
            self.strategy.tell(self._told(trial))

    def _gauge(self, trial: Trial) -> None:
        self.seen.add(trial.node)
        if trial.reference or trial.number == 0:
            score = self.sign * (trial.evaluation.value or 0.0)
            self.speeds.add_reference(trial.node, score, first=trial.number == 0)
        else:
            self.speeds.add_trial(trial.node)

    def _keep(self, trial: Trial) -> None:
        if trial.number == 0 and trial.evaluation.value is None and not self.start_may_fail:
            self.journal.abandon()
            cause, _, fix = trial.evaluation.error.partition("\n")
            raise StartFailed(
                f"The starting configuration failed. {cause}".strip(),
                fix or "Make it work, or start from other values.",
                trial.evaluation.log,
            )
        self.finished[trial.number] = trial
        if trial.score is not None and not trial.reference:
            self.first_scored.setdefault(self.begun[trial.number].point, trial.number)

    def _told(self, trial: Trial) -> Told:
        return Told(trial.number, self.begun[trial.number].point, trial.score)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits for the end of the block, so that a finished trial is not lost."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if pressed:
        handler(signal.SIGINT, None)
