"""The document that `tune --paper` writes: a job, or the paper's programs, searched in turn."""

from typing import Literal

from pydantic import Field

from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Claim
from enclavelab.results.document import Basis, Document, Part
from enclavelab.results.study import Study, Values

Origin = Literal["expert", "random"]


class Entrant(Part):
    origin: Origin
    """Where it started: at the job's defaults, or at a random configuration."""
    study: Study


class Found(Part):
    """One search from the expert's start. Its gains are ratios, and above 1 is better."""

    strategy: str
    winner: Values
    gain: float
    """In throughput, with the winner and the start taken afresh."""
    latency_gain: float | None = None
    trials: int
    rounds: int | None = None
    """How many trials long it was on the paper's three nodes."""
    held: list[float] = Field(default_factory=list)
    """After each round, the throughput of the annealer's own state over the start's."""
    paper_winner: Values | None = None
    """What the same strategy found in the paper."""
    paper_winner_gain: float | None = None
    """What that gains here, on our basis."""


class Tuned(Part):
    """What the searches found for one of the paper's programs."""

    program: str
    basis: Basis
    start: Values
    searches: list[Found]
    random_gain: float | None = None
    """Of the best winner, over a random configuration."""
    weights: dict[str, float] = Field(default_factory=dict)
    """Each parameter's share by NCA. Empty if none explains the scores."""
    paper_heaviest: str = ""
    """The parameters that weigh most in the paper, which gives no numbers."""


class Contest(Document):
    kind: Literal["contest"] = "contest"
    basis: Basis
    entrants: list[Entrant]
    """A job's studies, in the order that they ran. Searches over replays have none."""
    programs: list[Tuned] = Field(default_factory=list)
    interrupted: bool = False
    paper: PaperComparison
    claims: list[Claim] = Field(default_factory=list)
    notes: list[str]

    def studies(self, origin: Origin) -> list[Study]:
        return [entrant.study for entrant in self.entrants if entrant.origin == origin]
