"""The result of `calibrate`: a platform's constants, as fitted to a backend's times."""

from typing import Literal

from enclavelab.platforms import Constant
from enclavelab.platforms.settings import CalibratedOn
from enclavelab.results.document import Document, Part


class Fitted(Part):
    constant: Constant
    base_value: float
    rough: bool = False
    """Whether noise left its range wider than a tenth of its value, either way."""


class Timing(Part):
    """What the backend adds to one operation of a microbenchmark."""

    name: str
    held_out: bool
    """Whether it was kept out of the fit."""
    native_ns: float
    added_ns: float
    """The median of `rounds_ns`, which have the document's basis."""
    rounds_ns: list[float]
    predicted_ns: float
    """Under the fitted platform."""
    base_predicted_ns: float

    def error(self, predicted_ns: float) -> float:
        """Of a predicted time on the backend, as a share of the time taken there."""
        return (predicted_ns - self.added_ns) / max(self.native_ns + self.added_ns, 1)


class Calibration(Document):
    """`settings` are those of the fitted platform."""

    kind: Literal["calibration"] = "calibration"
    basis: CalibratedOn
    on: str
    base: str
    runs: int
    seconds: float
    fitted: dict[str, Fitted]
    kept: dict[str, str]
    """Constants that it can fit but did not, with the reason. They stay the base's."""
    timings: list[Timing]
    warnings: list[str]
