"""Figures that a few disturbed runs cannot move. NumPy and SciPy are slow to import, so late."""

from collections.abc import Sequence

from enclavelab.results.measurement import Ratio, Summary

TRIMMED_SHARE = 0.25
"""Cut from each end."""
FEWEST_FOR_INTERVAL = 3

_CONFIDENCE = 0.95
_RESAMPLES = 4999
# Five runs in strict order, which chance gives once in 60, are the fewest that pass this.
_DRIFT_SIGNIFICANCE = 0.02
_FEWEST_FOR_DRIFT = 5


def summarize(values: Sequence[float]) -> Summary:
    import numpy as np
    from scipy import stats

    mean = abs(float(np.mean(values)))
    return Summary(
        median=float(np.median(values)),
        trimmed_mean=float(stats.trim_mean(values, TRIMMED_SHARE)),
        min=min(values),
        max=max(values),
        spread=float(np.std(values, ddof=1)) / mean if len(values) > 1 and mean else None,
    )


def ratio(above: Sequence[float], below: Sequence[float], seed: int = 0) -> Ratio | None:
    """The ratio of the medians, with a percentile bootstrap interval. All must be above 0."""
    import numpy as np
    from scipy import stats

    if not (above and below) or min(*above, *below) <= 0:
        return None
    estimate = float(np.median(above) / np.median(below))
    if min(len(above), len(below)) < FEWEST_FOR_INTERVAL:
        return Ratio(estimate=estimate, low=None, high=None)
    # SciPy's default, BCa, needs a jackknife, which is degenerate for a median of few values.
    low, high = stats.bootstrap(
        (np.array(above), np.array(below)),
        lambda top, bottom, axis: np.median(top, axis) / np.median(bottom, axis),
        n_resamples=_RESAMPLES,
        vectorized=True,
        confidence_level=_CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(seed),
    ).confidence_interval
    return Ratio(estimate=estimate, low=float(low), high=float(high))


def drift(values: Sequence[float]) -> float | None:
    """The change from the first run to the last as a share of the median, if it is a trend.

    The trend is the Mann-Kendall test's, and its size is the Theil-Sen slope's.
    """
    import numpy as np
    from scipy import stats

    if len(values) < _FEWEST_FOR_DRIFT or len(set(values)) == 1 or not np.median(values):
        return None
    if stats.kendalltau(range(len(values)), values).pvalue > _DRIFT_SIGNIFICANCE:
        return None
    return float(stats.theilslopes(values).slope * (len(values) - 1) / np.median(values))
