"""A ratio and its range, in words."""

from enclavelab.core.units import format_ratio, format_times
from enclavelab.results.measurement import Ratio
from enclavelab.results.prediction import Slowdown

SLOWDOWN = "Slowdown (times the baseline)"


def span(ratio: Ratio | Slowdown | None, lead: str = "") -> str:
    """'1.2x to 1.5x' after the lead, if it has both ends."""
    if ratio is None or ratio.low is None or ratio.high is None:
        return ""
    return f"{lead}{format_times(ratio.low)} to {format_times(ratio.high)}"


def short_span(ratio: Ratio | None) -> str | None:
    if ratio is None or ratio.low is None or ratio.high is None:
        return None
    return f"{format_ratio(ratio.low)}-{format_ratio(ratio.high)}"


def interval(ratio: Ratio | None) -> str:
    return span(ratio, "95% within ")


def ranged(ratio: Ratio | Slowdown) -> str:
    return format_times(ratio.estimate) + (f" (range {ends})" if (ends := span(ratio)) else "")
