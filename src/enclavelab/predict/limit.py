"""A limit on the slowdown, for a build that should fail when a change makes the enclave slow."""

import math

from enclavelab.core.errors import BadInput, LimitExceeded
from enclavelab.results import Prediction
from enclavelab.results.verdict import fails

_HOW = "Give the slowdown as a factor: 1.2 allows 20% more time, and 3 three times as much."


def read_limit(text: str) -> float:
    """From '2.5', or '2.5x' as the screen shows it."""
    try:
        most = float(text.strip().lower().removesuffix("x"))
    except ValueError:
        raise BadInput(f"--max-slowdown '{text}' is not a number.", _HOW) from None
    if not 1 <= most < math.inf:
        raise BadInput(f"--max-slowdown must be 1 or more, not {most:g}.", _HOW)
    return most


def doubt(prediction: Prediction, untried: str) -> str:
    """What passing the limit does not show. `untried` is why there was no trial, if so."""
    if prediction.verdict != "unsure":
        return ""
    place, within = prediction.verdict_for, "The slowdown is within --max-slowdown"
    if prediction.verdict_basis != "predicted":
        return f"{within}, but a trial left it unsure whether it runs in {place}."
    return f"{within}. This did not try whether the program runs. {untried}".strip()


def check_limit(prediction: Prediction, most: float) -> None:
    """Raise `LimitExceeded` if the estimate is above `most`, or the program would not run."""
    if fails(prediction.verdict):
        raise LimitExceeded(
            f"As it is, the program would not run in {prediction.verdict_for}, so it does not "
            "meet --max-slowdown.",
            "Follow the fixes of the findings that break it.",
        )
    estimate = prediction.slowdown.estimate
    if estimate > most:
        # Enough digits that the two never look equal.
        texts = (f"{estimate:.{digits}f}" for digits in range(2, 9))
        shown = next((text for text in texts if float(text) > most), estimate)
        raise LimitExceeded(
            f"The predicted slowdown of {shown}x is above --max-slowdown {most:g}.",
            "`enclavelab compare` shows what changed since an earlier --json result.",
        )
