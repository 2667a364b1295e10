"""The document that `tune --paper` writes: a job, or the paper's programs, searched in turn."""

from typing import Literal

from pydantic import Field

from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Claim
from enclavelab.results.document import Basis, Document, Part
from enclavelab.results.study import Study, Values

Origin = Literal["expert", "random"]


class Entrant(Part):
    """One study of a comparison of strategies."""

    origin: Origin
    """Where it started: at the job's defaults, or at a random configuration."""
    study: Study
    """The study's own result."""


class Found(Part):
    """One search from the expert's start. Its gains are ratios, and above 1 is better."""

    strategy: str
    """The strategy that searched."""
    winner: Values
    """The configuration that it found."""
    gain: float
    """The winner's gain in throughput over the start, with both taken afresh."""
    latency_gain: float | None = None
    """The winner's gain in latency."""
    trials: int
    """How many trials it ran."""
    rounds: int | None = None
    """How many trials long the search was on the paper's three nodes."""
    held: list[float] = Field(default_factory=list)
    """After each round, the throughput of the annealer's own state over the start's."""
    paper_winner: Values | None = None
    """What the same strategy found in the paper."""
    paper_winner_gain: float | None = None
    """What the paper's winner gains here, on our basis."""


class Tuned(Part):
    """What the searches found for one of the paper's programs."""

    program: str
    """The program's name."""
    basis: Basis
    """Where its figures come from."""
    start: Values
    """The expert's configuration, from which the searches start."""
    searches: list[Found]
    """What each strategy found."""
    random_gain: float | None = None
    """The gain of the best winner over a random configuration."""
    weights: dict[str, float] = Field(default_factory=dict)
    """Each parameter's share of the influence, by neighbourhood component analysis. It is empty if
    none explains the scores."""
    paper_heaviest: str = ""
    """The parameters that weigh most in the paper, which gives no numbers."""


class Contest(Document):
    """The result of `tune --paper`."""

    kind: Literal["contest"] = "contest"
    basis: Basis
    """Where its figures come from."""
    entrants: list[Entrant]
    """A job's studies, in the order that they ran. Searches over replays have none."""
    programs: list[Tuned] = Field(default_factory=list)
    """Without a job, what was found for each of the paper's programs."""
    interrupted: bool = False
    """Whether the command was stopped before it was done."""
    paper: PaperComparison
    """The paper's figures beside ours."""
    claims: list[Claim] = Field(default_factory=list)
    """The paper's claims, with our verdicts."""
    notes: list[str]
    """Remarks on how the comparison was made."""

    def studies(self, origin: Origin) -> list[Study]:
        return [entrant.study for entrant in self.entrants if entrant.origin == origin]
