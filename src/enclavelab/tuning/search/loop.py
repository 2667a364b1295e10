"""The search: a strategy is asked for a point whenever a node is idle, and told the score."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial

from enclavelab.core.errors import BadInput, JobFailed, suggest
from enclavelab.core.interrupts import uninterrupted
from enclavelab.tuning.cluster.interface import Done, LocalNode, Nodes, TaskLost
from enclavelab.tuning.search.broken_nodes import BrokenNodes
from enclavelab.tuning.search.node_speeds import NodeSpeeds
from enclavelab.tuning.search.space import Config, Point, Space
from enclavelab.tuning.search.trials import (
    Begun,
    Budget,
    Evaluate,
    Evaluation,
    History,
    SearchState,
    Trial,
    TrialJournal,
)
from enclavelab.tuning.strategies.interface import Asked, Prior, StrategySetup, Told
from enclavelab.tuning.strategies.registry import strategy_class

_REFERENCE_SHARE = 0.25
"""The most of a budget in trials that goes to gauging the nodes, not counting the repeats."""
_SECOND_REPEAT_FROM = 50
"""The budget in trials that pays for two repeats to learn the noise from, rather than one."""
_RECOMMENDING_SHARE = 0.05
"""The most of the time that goes to recommending while other nodes may be waiting."""
_POLL_SECONDS = 1.0


class StartFailed(JobFailed):
    """The configuration that the search starts from cannot be run."""


@dataclass
class TrialSearch:
    """It runs once, from `start` or from where the search in `store` stopped."""

    evaluate: Evaluate
    space: Space
    start: Config
    _: KW_ONLY
    budget: Budget
    maximize: bool = True
    strategy: str = "bayes"
    options: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    prior: Prior | None = None
    nodes: Nodes[Evaluation] = field(default_factory=LocalNode)
    store: TrialJournal = field(default_factory=TrialJournal)
    watch: Callable[[SearchState], None] | None = None
    start_may_fail: bool = False
    convergence: bool = True
    """Without it, the strategy is asked for its recommendation only at the end."""

    def __post_init__(self) -> None:
        kind = strategy_class(self.strategy)
        for name in self.options:
            if name not in kind.OPTIONS:
                cause = f"{self.strategy} has no option '{name}'."
                raise BadInput(cause, suggest(name, kind.OPTIONS))
        self.space = space = self.space.including(self.start)
        self.first, trials = space.point(self.start), self.budget.trials
        slots = max(1, len(self.nodes.idle()))
        self.chooser = kind(
            StrategySetup(space, self.first, self.seed, trials, slots, self.prior, self.options)
        )
        self.sign = 1 if self.maximize else -1
        self.speeds = NodeSpeeds()
        self.repeats = 1 if (trials or math.inf) < _SECOND_REPEAT_FROM else 2
        self.broken = BrokenNodes(self.nodes, partial(self.evaluate, space.config(self.first)))
        self.begun: list[Begun] = []
        self.references = 0
        self.seen: set[str] = set()
        """The nodes, past and present."""
        self.unfinished: list[Begun] = []
        """Left by an earlier search or a broken node, and not yet run again."""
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

    def run(self) -> SearchState:
        """Ctrl-C returns what has been found so far."""
        first = {name: repr(value) for name, value in self.space.config(self.first).items()}
        method = {"strategy": self.strategy, "option": dict(self.options), "seed": self.seed}
        try:
            with uninterrupted():
                history = self.store.load(self.space, self.maximize, method | {"start of": first})
                self.take_up(history)
            stopped, interrupted = self.to_the_end(), False
        except KeyboardInterrupt:
            stopped, interrupted = "interrupted", True
            self.collect(self.nodes.arrived())
        self.recommend()
        state = replace(self.state(), seconds_left=0.0, stopped=stopped, interrupted=interrupted)
        if self.watch:
            self.watch(state)
        return state

    def take_up(self, history: History) -> None:
        self.begun, self.recommended = history.begun, history.recommended
        self.references = sum(trial.reference for trial in history.finished)
        events: list[tuple[float, Asked | Told]] = [
            (b.after, Asked(b.number, b.point)) for b in self.begun[1:] if not b.reference
        ]
        for order, trial in enumerate(history.finished):
            self._gauge(trial)
            self._keep(trial)
            if not trial.reference:
                events.append((order + 0.5, self._told(trial)))
        if events:
            self.chooser.resume([event for _, event in sorted(events, key=lambda e: e[0])])
        self.unfinished = [begun for begun in self.begun if begun.number not in self.finished]
        spent = max((trial.started + trial.seconds for trial in history.finished), default=0.0)
        self.origin = time.monotonic() - spent

    def to_the_end(self) -> str:
        recommended_at = len(self.finished)
        while True:
            # A node whose result has yet to be collected waits for it, which takes no time.
            taken = {node for node, _ in self.flying.values()}
            self.broken.check(busy=taken)
            taken.update(self.broken.checking.values(), self.broken.excluded)
            idle = [node for node in self.nodes.idle() if node not in taken]
            more_to_fill = self._fill(idle)
            if not self.flying and not self.broken.checking:
                if reason := self._spent() or self.chooser.finished:
                    return reason
                if idle:
                    return "the strategy has nothing more to try"
            due = len(self.flying) <= 1 or self.elapsed >= self.next_recommending
            if self.convergence and due and recommended_at < len(self.finished):
                self.recommend()
                recommended_at = len(self.finished)
            if self.watch:
                self.watch(self.state())
            self.collect(self._wait(0 if more_to_fill else _POLL_SECONDS))

    def collect(self, ended: list[Done[Evaluation]]) -> None:
        with uninterrupted():
            for done in ended:
                if (value := done.value.value) is not None and not math.isfinite(value):
                    failed = replace(done.value, value=None, error=f"The objective is {value}.")
                    done = replace(done, value=failed)
                self.broken.add(done, done.key <= 0 or self.begun[done.key].reference)
            for done, counts in self.broken.verdicts():
                if counts:
                    self._finish(done)
                else:
                    del self.flying[done.key]
                    self.references -= self.begun[done.key].reference
                    self.unfinished.append(self.begun[done.key])

    def recommend(self) -> None:
        began = self.elapsed
        point = self.chooser.recommend() if self.first_scored else None
        number = None if point is None else self.first_scored.get(point)
        if number is not None and number != next(reversed(self.recommended.values()), None):
            self.recommended[len(self.finished)] = number
            self.store.recommend(self.recommended)
        self.next_recommending = began + (self.elapsed - began) / _RECOMMENDING_SHARE

    def state(self) -> SearchState:
        number = None
        counts = range(1, len(self.finished) + 1)
        recommendations = [number := self.recommended.get(count, number) for count in counts]
        return SearchState(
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
            if left := self._take_unfinished(reference=False):
                begun = left
            elif not self.begun:
                begun = self._begin(self.first)
            elif gauging and self._due(node) and not self.chooser.finished:
                left = self._take_unfinished(reference=True)
                begun = left or self._begin(self.first, reference=True)
                self.references += 1
            elif 0 in self.finished and (point := self.chooser.ask(len(self.begun))) is not None:
                begun = self._begin(point)
            else:
                continue
            self.flying[begun.number] = node, self.elapsed
            task = partial(self.evaluate, self.space.config(begun.point))
            self.nodes.submit(begun.number, task, node)
            if self.elapsed > pause and node != idle[-1]:
                return True
        return False

    def _take_unfinished(self, reference: bool) -> Begun | None:
        begun = next((each for each in self.unfinished if each.reference == reference), None)
        if begun:
            self.unfinished.remove(begun)
        return begun

    def _due(self, node: str) -> bool:
        """Whether the node should run the start: for its speed, or again to show the noise."""
        coming = sum(
            self.begun[number].reference and not self.speeds.due(other)
            for number, (other, _) in self.flying.items()
        )
        return self.speeds.due(node) or self.speeds.repeats + coming < self.repeats

    def _can_gauge(self, idle: list[str]) -> bool:
        """Whether there are nodes to compare, and the budget pays for gauging them all."""
        self.seen.update(idle)
        self.seen.difference_update(self.broken.excluded)
        if len(self.seen) < 2:
            return False
        due = sum(map(self.speeds.due, idle)) - (not self.begun)
        wanted = max(len(self.seen) - 1, self.references + due - self.repeats)
        return self.budget.trials is None or wanted <= _REFERENCE_SHARE * self.budget.trials

    def _begin(self, point: Point, reference: bool = False) -> Begun:
        begun = Begun(len(self.begun), tuple(map(int, point)), reference, len(self.finished))
        with uninterrupted():
            self.store.begin(begun)
        self.begun.append(begun)
        return begun

    def _wait(self, timeout: float) -> list[Done[Evaluation]]:
        try:
            return self.nodes.wait(timeout)
        except TaskLost as lost:  # A configuration may be what kills its nodes.
            _, started = self.flying.get(lost.key, (None, self.elapsed))
            done = Done(lost.key, Evaluation(error=str(lost)), lost.node, self.elapsed - started)
        if done.key in self.broken.checking:
            return [done]
        with uninterrupted():
            self._finish(done)
        return []

    def _finish(self, done: Done[Evaluation]) -> None:
        begun, evaluation = self.begun[done.key], done.value
        config, (_, started) = self.space.config(begun.point), self.flying.pop(done.key)
        trial = Trial(
            done.key, config, evaluation, None, done.node, started, done.seconds, begun.reference
        )
        self._gauge(trial)
        if evaluation.value is not None and not evaluation.broken_limits:
            score = self.speeds.corrected(self.sign * float(evaluation.value), done.node)
            trial = replace(trial, score=score)
        self.store.finish(trial, len(self.finished))
        self._keep(trial)
        if not trial.reference:
            self.chooser.tell(self._told(trial))

    def _gauge(self, trial: Trial) -> None:
        self.seen.add(trial.node)
        score = self.sign * (trial.evaluation.value or 0.0)
        if trial.reference or trial.number == 0:
            self.speeds.add_reference(trial.node, score, first=trial.number == 0)
        else:
            self.speeds.add_trial(trial.node, self.begun[trial.number].point, score)

    def _keep(self, trial: Trial) -> None:
        if trial.number == 0 and trial.evaluation.value is None and not self.start_may_fail:
            self.store.abandon()
            cause, _, fix = trial.evaluation.error.partition("\n")
            raise StartFailed(
                f"The starting configuration failed. {cause}".strip(),
                fix or "Make it work, or start from other values.",
                trial.evaluation.log,
            )
        if trial.number == 0:
            self.broken.start_works = trial.evaluation.value is not None
        self.finished[trial.number] = trial
        if trial.score is not None and not trial.reference:
            self.first_scored.setdefault(self.begun[trial.number].point, trial.number)

    def _told(self, trial: Trial) -> Told:
        return Told(trial.number, self.begun[trial.number].point, trial.score)
