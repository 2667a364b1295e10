"""Which counter explains run time, by standardised regression: SGXGauge's Table 5.

It covers all sizes and runs of a workload, and the largest coefficient marks the strongest factor.
Counters that correlate at 0.95 or more become one factor, since three sizes seldom separate them. A
fit takes three runs for each factor, and one more.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from enclavelab.core.units import counted
from enclavelab.results import Basis, Measurement
from enclavelab.results.analysis import Explanation, Factor
from enclavelab.results.measurement import Sample

# These restate the run time, or the amount of work, and would explain it trivially.
_NOT_CAUSES = ("cycles", "instructions")
_COLLINEAR = 0.95
_MOST_INFLATION = 10
_SAMPLES_A_FACTOR = 3
_FEWEST_SAMPLES = 4
_ONLY_THE_MODEL = "On the emulator this reflects the cost model's prices, not SGX hardware."


class Regression(NamedTuple):
    factors: list[Factor]
    r_squared: float | None
    notes: list[str]


def explanations(measurement: Measurement) -> list[Explanation]:
    """One for each workload with sizes, in each form, on each backend but native."""
    groups: dict[tuple[str, str, str, Basis], list[Sample]] = defaultdict(list)
    for entry in measurement.results:
        if entry.workload and entry.size and entry.samples and entry.on != "native":
            groups[entry.workload, entry.form or "whole", entry.on, entry.basis] += entry.samples
    found = []
    for (workload, form, on, basis), samples in groups.items():
        rows = [sample.counts | sample.counters for sample in samples]
        names = [n for n in rows[0] if n not in _NOT_CAUSES and all(n in row for row in rows)]
        # Start-up is not in the time, and a modelled count only restates the others.
        names = [name for name in names if not name.startswith(("startup_", "modelled_"))]
        # Counts cover the whole run, so they are set against the whole run's time.
        seconds = [sample.whole_seconds or sample.seconds for sample in samples]
        fit = regress(seconds, {name: [row[name] for row in rows] for name in names})
        if basis == "emulated":
            fit.notes.append(_ONLY_THE_MODEL)
        case = {"workload": workload, "form": form, "on": on, "basis": basis}
        found.append(Explanation(**case | fit._asdict(), samples=len(samples)))
    return found


def regress(seconds: Sequence[float], counters: Mapping[str, Sequence[float]]) -> Regression:
    """Least squares on z-scores. Counters that move together become one factor: their mean."""
    import numpy as np
    from scipy.stats import zscore

    if len(seconds) < _FEWEST_SAMPLES:
        return _too_few(_FEWEST_SAMPLES)
    scores = {n: zscore(np.array(v, float)) for n, v in sorted(counters.items()) if len(set(v)) > 1}
    if not scores or len(set(seconds)) == 1:
        return Regression([], None, [f"{'Run time never' if scores else 'No counter'} varied."])
    groups: list[list[str]] = []
    for name, score in scores.items():
        alike = (g for g in groups if all(np.mean(score * scores[n]) >= _COLLINEAR for n in g))
        if group := next(alike, None):
            group.append(name)
        else:
            groups.append([name])
    if len(seconds) < (needed := _SAMPLES_A_FACTOR * len(groups) + 1):
        return _too_few(needed)
    x = np.column_stack([zscore(np.mean([scores[n] for n in g], axis=0)) for g in groups])
    y = zscore(np.array(seconds, float))
    coefficients, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-8)
    notes = []
    if any(len(group) > 1 for group in groups):
        notes.append("Counters joined by + are collinear: the samples cannot tell them apart.")
    if rank < len(groups) or np.diag(np.linalg.inv(x.T @ x / len(y))).max() > _MOST_INFLATION:
        notes.append("Some factors are collinear with the rest, so their order is uncertain.")
    factors = [
        Factor(counters=group, coefficient=float(coefficient))
        for group, coefficient in zip(groups, coefficients, strict=True)
    ]
    factors.sort(key=lambda factor: -abs(factor.coefficient))
    return Regression(factors, float(1 - np.mean((y - x @ coefficients) ** 2)), notes)


def _too_few(needed: int) -> Regression:
    text = f"Too few samples: it takes at least {counted(needed, 'run')} over all sizes."
    return Regression([], None, [text])
