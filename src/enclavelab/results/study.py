"""The document that `tune` writes. Every figure in it has the document's basis."""

from collections import Counter
from typing import Literal

from pydantic import Field

from enclavelab.core.units import format_count, format_seconds, format_size
from enclavelab.jobs.root import ImageUse
from enclavelab.results.document import Basis, Document, Part, Unwritten
from enclavelab.results.finding import Finding
from enclavelab.results.measurement import Ratio

Values = dict[str, bool | int | float | str]
Side = Literal["start", "winner"]
Verdict = Literal[
    "gain", "meets-limits", "within-noise", "worse", "start-is-best", "breaks-limit", "fails"
]


class Goal(Part):
    metric: str
    maximize: bool
    unit: str
    limits: list[str] = Field(default_factory=list)

    def text(self, value: float | None) -> str:
        """A value of the metric with its unit."""
        if value is None:
            return "none"
        if formatter := {"s": format_seconds, "B": format_size}.get(self.unit):
            return formatter(value)
        return f"{format_count(value)} {self.unit}".strip()


class SearchAxis(Part):
    """One parameter that was searched."""

    name: str
    count: int
    values: list[bool | int | float | str]
    """All of them, or only the two ends of a long range."""
    ordered: bool
    log: bool = False


class Run(Part):
    """What one configuration gave on one node."""

    node: str
    value: float | None
    """The objective, as measured there. Null if it failed."""
    metrics: dict[str, float] = Field(default_factory=dict)
    broken_limits: list[str] = Field(default_factory=list)
    error: str = ""
    log: Unwritten = ""
    """What it printed. Only the study's failure log has it."""


class TrialRun(Run):
    number: int
    config: Values
    score: float | None
    """What the strategy was told: higher is better, and the node's speed is taken out."""
    reference: bool = False
    """A run of the start that gauges its node."""
    started: float
    seconds: float


class SearchStep(Part):
    """Where the search stood after some trials. Its values are the luckiest, so they flatter."""

    trials: int
    seconds: float
    recommended: int | None
    """The number of the trial that the strategy would have chosen."""
    recommended_value: float | None
    best_value: float | None
    """The best that any trial gave within the limits. Both are corrected for the node."""


class Rerun(Run):
    side: Side


class Confirmation(Part):
    """The winner and the start, measured afresh and in turns on one node."""

    verdict: Verdict
    runs: list[Rerun] = Field(default_factory=list)
    """In the order that they ran."""
    start_value: float | None = None
    winner_value: float | None = None
    """Both are medians."""
    gain: Ratio | None = None
    """Above 1 is better than the start, whichever the direction."""
    broken_limits: list[str] = Field(default_factory=list)
    start_broken_limits: list[str] = Field(default_factory=list)

    @property
    def adopted(self) -> bool:
        """Whether the winner should replace the start."""
        return self.verdict in ("gain", "meets-limits")


class CurvePoint(Part):
    side: Side
    level: int | float
    throughput: float | None = None
    latency: dict[str, float] = Field(default_factory=dict)
    """In seconds, by 'mean', 'p99' and so on."""
    derived: bool = False
    """The load gave no latency, so the mean is the requests in flight over the throughput."""
    error: str = ""


class LoadCurve(Part):
    varied: str = ""
    """'connections', or a parameter's name."""
    points: list[CurvePoint] = Field(default_factory=list)
    skipped: str = ""
    """Why there are no points."""


class Closest(Part):
    """The trial that came nearest to a limit."""

    limit: str
    metric: Goal
    value: float
    config: Values
    met: bool


class Weight(Part):
    name: str
    nca: float
    """Its share, from 0 to 1, by neighbourhood component analysis."""
    forest: float
    """Its share by the cross-check: what a forest's held-out error gains when it is shuffled."""


class Weights(Part):
    """How much each parameter matters."""

    outcome: Literal["weighed", "too-few-trials", "unexplained"]
    note: str
    """A sentence on how far to trust the weights, or on why there are none."""
    trials: int
    """Those with a score."""
    left_out: int = 0
    """Trials that failed or broke a limit."""
    parameters: list[Weight] = Field(default_factory=list)
    """The heaviest first. Empty unless the outcome is `weighed`."""
    unvaried: list[str] = Field(default_factory=list)
    """Parameters that had one value in every trial with a score, and so have no weight."""
    agree: bool | None = None
    """Both methods explain the scores, and by the same parameters."""
    nca_explained: float | None = None
    """The share of the variance in held-out scores that it predicts. Below 0 is none."""
    forest_explained: float | None = None
    regularisation: float | None = None
    """NCA's, chosen by cross-validation."""


class Study(Document):
    kind: Literal["study"] = "study"
    basis: Basis
    on: str
    command: list[str]
    image: ImageUse | None = None
    name: str
    storage: str
    """The Optuna database, without any password."""
    strategy: str
    options: Values = Field(default_factory=dict)
    prior: str | None = None
    seed: int
    runs: int
    """In each trial."""
    budget_trials: int | None
    budget_seconds: float | None
    objective: Goal
    space: list[SearchAxis]
    start: Values
    trials: list[TrialRun]
    resumed: int = 0
    """How many of the trials an earlier command ran."""
    seconds: float
    """Of searching."""
    stopped: str
    interrupted: bool = False
    speeds: dict[str, float] = Field(default_factory=dict)
    convergence: list[SearchStep]
    winner: Values | None
    """The search's recommendation. It counts only once it is confirmed."""
    confirmation: Confirmation | None = None
    best: Values
    """The configuration to use: the winner if its gain is real, or else the start."""
    insecure: list[str] = Field(default_factory=list)
    """What protection `best` gives up, such as 'exitless calls'."""
    files: list[str] = Field(default_factory=list)
    """`best`, ready to use."""
    run_command: list[str] = Field(default_factory=list)
    failure_log: str | None = None
    """The file with what every failed trial printed."""
    weights: Weights | None = None
    load_curve: LoadCurve | None = None
    notes: list[str] = Field(default_factory=list)
    findings: list[Finding] = Field(default_factory=list)
    closest: list[Closest] = Field(default_factory=list)
    """For each limit, if no configuration keeps them all."""

    @property
    def beyond_limits(self) -> bool:
        """Whether it ended with no configuration that keeps the limits."""
        if checked := self.confirmation:
            return bool(checked.start_broken_limits) and not checked.adopted
        return self.winner is None and not self.interrupted

    def curve(self, side: Side) -> list[CurvePoint]:
        return [p for p in self.load_curve.points if p.side == side] if self.load_curve else []

    def failures(self) -> Counter[str]:
        """The failed trials, counted by cause."""
        return Counter(trial.error.partition("\n")[0] for trial in self.trials if trial.error)
