"""Reading the rates and shares that options take."""

import re
from collections.abc import Mapping

from enclavelab.core.errors import BadInput

_MOST_RATE = 1e12
_FIGURE = re.compile(
    r"([-+]?(?:[0-9]{1,3}(?:[,_][0-9]{3})+(?:\.[0-9]*)?|[0-9]+\.?[0-9]*|\.[0-9]+)"
    r"(?:e[-+]?[0-9]+)?)\s*(.*)",
    re.IGNORECASE,
)
_SHARE_UNITS = {"": 1.0, "%": 0.01}
_RATE_UNITS = {"": 1.0, "k": 1e3, "m": 1e6}


def parse_rate(flag: str, text: str | None) -> float | None:
    return _figure(flag, text, _RATE_UNITS, "110000, 110,000 or 50k", per="/s")


def parse_share(flag: str, text: str | None) -> float | None:
    return _figure(flag, text, _SHARE_UNITS, "0.05 or 5%")


def require_rate(rate: float) -> None:
    """Refuse a rate that no server could be asked for."""
    if not 0 < rate <= _MOST_RATE:
        raise BadInput(
            f"--rate cannot be {rate:g}.",
            f"Give the operations a second, above 0 and up to {_MOST_RATE:g}, such as 5000 or 50k.",
        )


def _figure(
    flag: str, text: str | None, units: Mapping[str, float], examples: str, per: str = ""
) -> float | None:
    if text is None:
        return None
    match = _FIGURE.fullmatch(text.strip().lower().removesuffix(per))
    # '0,050' has a decimal comma, not thousands.
    if not match or match[2] not in units or match[1].startswith("0,"):
        raise BadInput(f"{flag} cannot be {text[:60]!r}.", f"Write it like {examples}.")
    return float(match[1].replace(",", "")) * units[match[2]]
