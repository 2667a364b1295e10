"""A limit on the slowdown, for a build that should fail when a change makes the enclave slow."""

import math
from dataclasses import dataclass

from enclavelab.core.errors import BadInput, LimitExceeded
from enclavelab.results import Prediction

_HOW = "Give the slowdown as a factor: 1.2 allows 20% more time, and 3 three times as much."


@dataclass(frozen=True)
class SlowdownLimit:
    most: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.most) and self.most >= 1):
            raise BadInput(f"--max-slowdown must be 1 or more, not {self.most:g}.", _HOW)

    @classmethod
    def parse(cls, text: str) -> "SlowdownLimit":
        """From '2.5', or '2.5x' as the screen shows it."""
        try:
            return cls(float(text.strip().lower().removesuffix("x")))
        except ValueError:
            raise BadInput(f"--max-slowdown '{text}' is not a number.", _HOW) from None

    def check(self, prediction: Prediction) -> None:
        """Raise `LimitExceeded` if the estimate is above the limit."""
        estimate = prediction.slowdown.estimate
        if estimate > self.most:
            # Enough digits that the two never look equal.
            texts = (f"{estimate:.{digits}f}" for digits in range(2, 9))
            shown = next((text for text in texts if float(text) > self.most), estimate)
            raise LimitExceeded(
                f"The predicted slowdown of {shown}x is above --max-slowdown {self.most:g}.",
                "`enclavelab compare` shows what changed since an earlier --json result.",
            )
