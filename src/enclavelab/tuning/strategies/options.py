"""Reading a strategy's options."""

import math
from collections.abc import Mapping

from enclavelab.core.errors import BadInput


def whole(options: Mapping[str, float], name: str, default: int, least: int = 1) -> int:
    value = options.get(name, default)
    if not (value >= least and float(value).is_integer()):
        raise BadInput(
            f"The option {name} cannot be {value:g}.", f"Give a whole number, {least} or more."
        )
    return int(value)


def between(options: Mapping[str, float], name: str, low: float, high: float) -> float | None:
    """None if it was not given. The bounds themselves are refused."""
    value = options.get(name)
    if value is not None and not low < value < high:
        below = f" and below {high:g}" if math.isfinite(high) else ""
        raise BadInput(
            f"The option {name} cannot be {value:g}.", f"Give a number above {low:g}{below}."
        )
    return value
