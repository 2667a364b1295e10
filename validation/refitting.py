"""Predicting a fitted case as if it had not been known when the constants were chosen.

For the Refitted column, a case's constants are fitted again, together, to their other cases. The
fit is by least squares on the logarithm of the error, and starts from today's values. A constant
with no other case goes back to the value of the platform that this one is based on, so
`tyche-redis` loses its fast clock. The remaining cases are often close relatives, so this still
flatters the model. A VM's fitted cases are not refitted, since most are their constant's only
source.
"""

import math
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files

from scipy.optimize import least_squares

from enclavelab.platforms import load_platform
from validation.comparison import Row

Pricing = Callable[[str, Mapping[str, float]], Row]
"""Gives a case's row, with these constants in the place of its platform's."""

_MOST_FACTOR = 8
_MOST_STEPS = 6


def refitted_slowdown(case: str, platform: str, priced: Pricing) -> float:
    """The prediction once every constant that was fitted to `case` is chosen without it.

    Such constants are fitted again, together, to their other cases. One that has no other case
    goes back to the value that its platform would inherit.
    """
    constants = load_platform(platform).constants
    others = {
        name: set(constant.fitted_to) - {case}
        for name, constant in constants.items()
        if case in constant.fitted_to
    }
    values = {name: _inherited(platform, name) for name, cases in others.items() if not cases}
    if start := {name: constants[name].value for name, cases in others.items() if cases}:
        cases = sorted(set().union(*others.values()))
        values |= _fitted(start, cases, lambda other, tried: priced(other, {**values, **tried}))
    return priced(case, values).predicted


def _inherited(platform: str, name: str) -> float:
    file = files("enclavelab.platforms") / "data" / f"{platform}.toml"
    constant = load_platform(tomllib.loads(file.read_text("utf-8"))["base"]).constants[name]
    if constant.fitted_to:
        raise ValueError(f"{platform}'s {name} has one case, and no unfitted value to go back to.")
    return constant.value


def _fitted(start: Mapping[str, float], cases: Sequence[str], priced: Pricing) -> dict[str, float]:
    """Least squares on the logarithm of predicted over published."""

    def values(factors: Iterable[float]) -> dict[str, float]:
        scaled = {name: start[name] * float(by) for name, by in zip(start, factors, strict=True)}
        return {name: round(v) if name.endswith("_bytes") else v for name, v in scaled.items()}

    def errors(factors: Iterable[float]) -> list[float]:
        return [math.log1p(priced(case, values(factors)).error) for case in cases]

    found = least_squares(
        errors,
        [1.0] * len(start),
        bounds=(1 / _MOST_FACTOR, _MOST_FACTOR),
        diff_step=[0.02] * len(start),
        xtol=0.005,
        ftol=0.01,
        max_nfev=_MOST_STEPS,
    )
    return values(found.x)
