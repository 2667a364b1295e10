"""What the user says is sensitive."""

import re
from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.core.units import parse_size

_MOST_CALLS_A_SECOND = 1e10
_FIGURE = re.compile(
    r"([-+]?(?:[0-9]{1,3}(?:[,_][0-9]{3})+(?:\.[0-9]*)?|[0-9]+\.?[0-9]*|\.[0-9]+)"
    r"(?:e[-+]?[0-9]+)?)\s*(.*)",
    re.IGNORECASE,
)
_SHARE_UNITS = {"": 1.0, "%": 0.01}
_RATE_UNITS = {"": 1.0, "k": 1e3, "m": 1e6}


@dataclass(frozen=True)
class Sensitive:
    """The part of a program that needs an enclave. What is left out is recorded or assumed."""

    bytes: int | None = None
    """Its working set."""
    share: float | None = None
    """Its share of the native CPU time, from 0 to 1."""
    ecall_rate: float | None = None
    """Calls into it, by all threads, for each second of the native run."""

    def __post_init__(self) -> None:
        if self.bytes is not None and not self.bytes > 0:
            raise BadInput(
                f"--sensitive-bytes cannot be {self.bytes}.",
                "Give the size of the data to protect, such as 4K or 2M.",
            )
        if self.share is not None and not 0 <= self.share <= 1:
            raise BadInput(
                f"--sensitive-share cannot be {self.share:g} ({self.share * 100:g}%).",
                "Give a share of the CPU time from 0 to 1, such as 0.05 or 5%.",
            )
        if self.ecall_rate is not None and not 0 <= self.ecall_rate <= _MOST_CALLS_A_SECOND:
            raise BadInput(
                f"--ecall-rate cannot be {self.ecall_rate:g}.",
                f"Give calls a second from 0 to {_MOST_CALLS_A_SECOND:,.0f}, such as 50k.",
            )
        if self.share == 0 and self.ecall_rate:
            raise BadInput(
                f"--sensitive-share 0 says that no sensitive code runs, but --ecall-rate calls it "
                f"{self.ecall_rate:,.10g} times a second.",
                "Give a share above 0, such as 0.1%, or leave it out.",
            )

    @property
    def asked(self) -> bool:
        return (self.bytes, self.share, self.ecall_rate) != (None, None, None)

    @classmethod
    def parse(cls, size: str | None, share: str | None, rate: str | None) -> "Sensitive":
        """From text such as '2M', '5%' and '110,000'."""
        return cls(
            None if size is None else _size(size),
            _figure("--sensitive-share", share, _SHARE_UNITS, "0.05 or 5%"),
            parse_rate("--ecall-rate", rate),
        )


def parse_rate(flag: str, text: str | None) -> float | None:
    return _figure(flag, text, _RATE_UNITS, "110000, 110,000 or 50k", per="/s")


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except BadInput as error:
        raise BadInput(f"--sensitive-bytes: {error.cause}", error.fix) from error


def _figure(
    flag: str, text: str | None, units: dict[str, float], examples: str, per: str = ""
) -> float | None:
    if text is None:
        return None
    match = _FIGURE.fullmatch(text.strip().lower().removesuffix(per))
    # '0,050' has a decimal comma, not thousands.
    if not match or match[2] not in units or match[1].startswith("0,"):
        raise BadInput(f"{flag} cannot be {text[:60]!r}.", f"Write it like {examples}.")
    return float(match[1].replace(",", "")) * units[match[2]]
