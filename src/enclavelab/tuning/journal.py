"""What a search writes down as it goes, so that another can take it up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.tuning.space import Point, Space
from enclavelab.tuning.trials import Trial


class StudyChanged(BadInput):
    """The earlier trials were made with other settings."""


@dataclass(frozen=True)
class Begun:
    number: int
    point: Point
    reference: bool
    after: int
    """How many trials had finished by then."""


@dataclass(frozen=True)
class History:
    begun: list[Begun] = field(default_factory=list)
    finished: list[Trial] = field(default_factory=list)
    """In the order in which they finished."""
    recommended: dict[int, int] = field(default_factory=dict)
    """The recommended trial's number, by the count of finished trials at which it changed."""


class Journal:
    """This one keeps nothing. `store.Store` keeps it all."""

    def load(self, space: Space, maximize: bool, method: Mapping[str, Any]) -> History:
        """What earlier searches did. `method` is what this one must have in common with them."""
        return History()

    def begin(self, trial: Begun) -> None:
        """Called before the trial runs."""

    def finish(self, trial: Trial, order: int) -> None:
        """`order` is the count of trials that finished before it."""

    def recommend(self, recommended: Mapping[int, int]) -> None:
        """Called when the recommendation has changed."""

    def abandon(self) -> None:
        """The start failed, so the next search begins afresh."""
