"""What the user says is sensitive."""

from dataclasses import dataclass

from enclavelab.core.errors import BadInput
from enclavelab.core.figures import parse_rate, parse_share
from enclavelab.core.units import parse_size

_MOST_CALLS_A_SECOND = 1e10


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
            parse_share("--sensitive-share", share),
            parse_rate("--ecall-rate", rate),
        )


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except BadInput as error:
        raise BadInput(f"--sensitive-bytes: {error.cause}", error.fix) from error
