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
    """What a search is after."""

    metric: str
    """The figure to improve."""
    maximize: bool
    """Whether higher is better."""
    unit: str
    """The figure's unit."""
    limits: list[str] = Field(default_factory=list)
    """The limits that a configuration must keep."""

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
    """The parameter's name."""
    count: int
    """How many values it has."""
    values: list[bool | int | float | str]
    """All its values, or only the two ends of a long range."""
    ordered: bool
    """Whether its values have an order."""
    log: bool = False
    """Whether it is searched on a logarithmic scale."""


class Run(Part):
    """What one configuration gave on one node."""

    node: str
    """The node that ran it."""
    value: float | None
    """The objective, as measured there. Null if it failed."""
    metrics: dict[str, float] = Field(default_factory=dict)
    """Every figure that it gave."""
    broken_limits: list[str] = Field(default_factory=list)
    """The limits that it broke."""
    error: str = ""
    """Why it failed, if it did."""
    log: Unwritten = ""
    """What it printed. That may hold secrets, so it is empty in a result, and only the study's
    failure log has it."""


class TrialRun(Run):
    """One trial of the search."""

    number: int
    """Its number, from 0."""
    config: Values
    """The value of each parameter."""
    score: float | None
    """What the strategy was told: higher is better, and the node's speed is taken out."""
    reference: bool = False
    """Whether it is a run of the start that gauges its node's speed."""
    started: float
    """When it started, in seconds of searching."""
    seconds: float
    """How long it took."""


class SearchStep(Part):
    """Where the search stood after some trials. Its values are the luckiest, so they flatter."""

    trials: int
    """How many trials had run."""
    seconds: float
    """How long the search had taken."""
    recommended: int | None
    """The number of the trial that the strategy would have chosen."""
    recommended_value: float | None
    """What that trial gave, corrected for its node's speed."""
    best_value: float | None
    """The best that any trial gave within the limits, corrected in the same way."""


class Rerun(Run):
    """One fresh run of the winner or of the start."""

    side: Side
    """Which of the two it is."""


class Confirmation(Part):
    """The winner and the start, measured afresh and in turns on one node."""

    verdict: Verdict
    """What the fresh runs show. The winner is adopted only for `gain` and `meets-limits`."""
    runs: list[Rerun] = Field(default_factory=list)
    """The fresh runs, in the order that they ran."""
    start_value: float | None = None
    """The median of the start's runs."""
    winner_value: float | None = None
    """The median of the winner's runs."""
    gain: Ratio | None = None
    """The winner's gain. Above 1 is better than the start, whichever the direction."""
    broken_limits: list[str] = Field(default_factory=list)
    """The limits that the winner broke."""
    start_broken_limits: list[str] = Field(default_factory=list)
    """The limits that the start broke."""

    @property
    def adopted(self) -> bool:
        """Whether the winner should replace the start."""
        return self.verdict in ("gain", "meets-limits")


class CurvePoint(Part):
    """Throughput and latency at one level of load."""

    side: Side
    """Whether it is the start's or the winner's."""
    level: int | float
    """The value of what was varied."""
    throughput: float | None = None
    """The operations a second."""
    latency: dict[str, float] = Field(default_factory=dict)
    """The latency in seconds, by names such as `mean` and `p99`."""
    derived: bool = False
    """Whether the load gave no latency, so that the mean is the requests in flight divided by the
    throughput."""
    error: str = ""
    """Why the run failed, if it did."""


class LoadCurve(Part):
    """Throughput against latency as the load rises."""

    varied: str = ""
    """What was raised: `connections`, or a parameter."""
    points: list[CurvePoint] = Field(default_factory=list)
    """A point for each side and level."""
    skipped: str = ""
    """Why there are no points."""


class Closest(Part):
    """The trial that came nearest to a limit."""

    limit: str
    """The limit."""
    metric: Goal
    """The figure that it limits."""
    value: float
    """What the trial gave."""
    config: Values
    """The trial's configuration."""
    met: bool
    """Whether that trial kept this limit."""


class Weight(Part):
    """How much one parameter matters."""

    name: str
    """The parameter's name."""
    nca: float
    """Its share by neighbourhood component analysis (NCA)."""
    forest: float
    """Its share by a cross-check: how much a random forest's error grows when the parameter is
    shuffled."""


class Weights(Part):
    """How much each parameter matters."""

    outcome: Literal["weighed", "too-few-trials", "unexplained"]
    """Whether there are weights, or why not."""
    note: str
    """A sentence on how far to trust the weights, or on why there are none."""
    trials: int
    """How many trials had a score."""
    left_out: int = 0
    """How many trials failed or broke a limit."""
    parameters: list[Weight] = Field(default_factory=list)
    """The weights, the heaviest first. It is empty unless the outcome is `weighed`."""
    unvaried: list[str] = Field(default_factory=list)
    """Parameters that had one value in every trial with a score, and so have no weight."""
    agree: bool | None = None
    """Whether both methods explain the scores, and by the same parameters."""
    nca_explained: float | None = None
    """The share of the variance in held-out scores that NCA predicts. Below 0 means none."""
    forest_explained: float | None = None
    """The share of that variance that the forest predicts."""
    regularisation: float | None = None
    """The regularisation of NCA, which cross-validation chose."""


class Study(Document):
    """The result of `tune`."""

    kind: Literal["study"] = "study"
    basis: Basis
    """Where all its figures come from."""
    on: str
    """The backend that ran the trials."""
    command: list[str]
    """The target's command."""
    image: ImageUse | None = None
    """The container image that the job ran in, if any."""
    name: str
    """The study's name in its database."""
    storage: str
    """The Optuna database, without any password."""
    strategy: str
    """The strategy that searched."""
    options: Values = Field(default_factory=dict)
    """The options that the strategy was given."""
    prior: str | None = None
    """Where the first guess came from, if there was one."""
    seed: int
    """The seed of the search and of the bootstrap."""
    runs: int
    """The measured runs in each trial."""
    budget_trials: int | None
    """The budget, if it was a number of trials."""
    budget_seconds: float | None
    """The budget, if it was a time."""
    objective: Goal
    """What the search was after."""
    space: list[SearchAxis]
    """The parameters that were searched."""
    start: Values
    """The configuration that it started from."""
    trials: list[TrialRun]
    """Every trial."""
    resumed: int = 0
    """How many of the trials an earlier command ran."""
    seconds: float
    """The time spent searching."""
    stopped: str
    """Why the search stopped."""
    interrupted: bool = False
    """Whether the command was stopped before it was done."""
    speeds: dict[str, float] = Field(default_factory=dict)
    """The speed of each node, by which scores are corrected."""
    convergence: list[SearchStep]
    """Where the search stood as it went on."""
    winner: Values | None
    """The search's recommendation. It counts only once it is confirmed."""
    confirmation: Confirmation | None = None
    """The fresh runs of the winner and the start."""
    best: Values
    """The configuration to use: the winner if its gain is real, or else the start."""
    insecure: list[str] = Field(default_factory=list)
    """What protection `best` gives up, such as 'exitless calls'."""
    files: list[str] = Field(default_factory=list)
    """The files that hold `best`, ready to use."""
    run_command: list[str] = Field(default_factory=list)
    """The command that runs the job with `best`."""
    failure_log: str | None = None
    """The file with what every failed trial printed."""
    weights: Weights | None = None
    """How much each parameter matters."""
    load_curve: LoadCurve | None = None
    """Throughput against latency, for the start and the winner."""
    notes: list[str] = Field(default_factory=list)
    """Remarks on how the search went."""
    findings: list[Finding] = Field(default_factory=list)
    """Reasons to doubt its figures."""
    closest: list[Closest] = Field(default_factory=list)
    """If no configuration keeps all the limits, the trial that came nearest to each."""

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
