"""The document that `tune --paper` writes: one job, searched in several ways from two starts."""

from typing import Literal

from pydantic import Field

from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Claim
from enclavelab.results.document import Basis, Document, Part
from enclavelab.results.study import Study

Origin = Literal["expert", "random"]


class Entrant(Part):
    origin: Origin
    """Where it started: at the job's defaults, or at a random configuration."""
    study: Study


class Contest(Document):
    kind: Literal["contest"] = "contest"
    basis: Basis
    entrants: list[Entrant]
    """In the order that they ran."""
    interrupted: bool = False
    paper: PaperComparison
    claims: list[Claim] = Field(default_factory=list)
    notes: list[str]

    def studies(self, origin: Origin) -> list[Study]:
        return [entrant.study for entrant in self.entrants if entrant.origin == origin]
