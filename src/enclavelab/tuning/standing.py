"""What a search may spend, and where it stands."""

from dataclasses import dataclass
from numbers import Integral

from enclavelab.core.errors import BadInput
from enclavelab.tuning.space import Config
from enclavelab.tuning.trials import Trial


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
