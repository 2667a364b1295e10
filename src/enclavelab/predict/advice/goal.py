"""The rate and the p99 that a server is to meet."""

from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.core.figures import parse_rate, require_rate
from enclavelab.core.units import parse_duration

_MOST_SECONDS = 1e6


@dataclass(frozen=True)
class Goal:
    rate: float | None = None
    """In the load's operations a second, or in requests if it counted none."""
    p99_seconds: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            require_rate(self.rate)
        if self.p99_seconds is not None and not 0 < self.p99_seconds <= _MOST_SECONDS:
            raise BadInput(
                f"--p99 cannot be {self.p99_seconds:g} s.", "Give a time above 0, such as 20ms."
            )

    @property
    def asked(self) -> bool:
        return (self.rate, self.p99_seconds) != (None, None)

    @classmethod
    def parse(cls, rate: str | None, p99: str | None) -> "Goal":
        """From text such as '50k' and '20ms'."""
        return cls(parse_rate("--rate", rate), None if p99 is None else _seconds(p99))


def _seconds(text: str) -> float:
    fix = "Write it with its unit, like 500us, 20ms or 1s."
    try:
        seconds = parse_duration(text)
    except BadInput as error:
        raise BadInput(f"--p99 cannot be {text[:60]!r}.", fix) from error
    # A bare number would be seconds, and whoever leaves the unit out means milliseconds as often.
    if not text.strip()[-1].isalpha():
        raise BadInput(f"--p99 {text.strip()} has no unit.", fix)
    return seconds
