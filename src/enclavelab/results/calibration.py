"""The result of `calibrate`: a platform's constants, as fitted to a backend's times."""

from typing import Literal

from enclavelab.platforms import Constant
from enclavelab.platforms.settings import CalibratedOn
from enclavelab.results.document import Document, Part


class Fitted(Part):
    """One constant that was fitted."""

    constant: Constant
    """The constant, as the platform file has it."""
    base_value: float
    """Its value in the base platform."""
    rough: bool = False
    """Whether noise left its range wider than a tenth of its value, either way."""


class Timing(Part):
    """What the backend adds to one operation of a microbenchmark."""

    name: str
    """The microbenchmark's name."""
    held_out: bool
    """Whether it was kept out of the fit."""
    native_ns: float
    """The time of one operation natively."""
    added_ns: float
    """What the backend adds to it: the median of `rounds_ns`."""
    rounds_ns: list[float]
    """What the backend added in each round."""
    predicted_ns: float
    """What the fitted platform predicts that it adds."""
    base_predicted_ns: float
    """What the base platform predicts that it adds."""

    def error(self, predicted_ns: float) -> float:
        """Of a predicted time on the backend, as a share of the time taken there."""
        return (predicted_ns - self.added_ns) / max(self.native_ns + self.added_ns, 1)


class Calibration(Document):
    """The result of `calibrate`. Its `settings` are those of the fitted platform."""

    kind: Literal["calibration"] = "calibration"
    basis: CalibratedOn
    """What the times were taken on. Only `hardware` is protected hardware."""
    on: str
    """The backend that was timed."""
    base: str
    """The platform that gives the constants that were not fitted."""
    runs: int
    """The rounds of timing."""
    seconds: float
    """How long the calibration took."""
    fitted: dict[str, Fitted]
    """The constants that were fitted, by name."""
    kept: dict[str, str]
    """Constants that it can fit but did not, with the reason. They stay the base's."""
    timings: list[Timing]
    """The times of each microbenchmark."""
    warnings: list[str]
    """Reasons to doubt the fit."""
