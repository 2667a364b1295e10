"""Finding the number of ECALLs at which a port and a shim take the same time."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from enclavelab.results import Measurement
from enclavelab.results.analysis import Crossover, Tie
from enclavelab.results.document import Basis

_SWEPT = "ints_per_read"
# The calls that a port makes as ECALLs. A whole program makes the same ones directly.
_CALLS = "kernel_calls"

Curve = Mapping[int, float]
"""Seconds by the number of calls."""


class _Sweep(NamedTuple):
    workload: str
    point: tuple[tuple[str, str], ...]
    basis: Basis
    form: str
    on: str


def crossovers(measurement: Measurement) -> list[Crossover]:
    """One for each sweep that has both a ported and a whole form, other than native.

    A port is set against the shim on its own backend, or failing that each shim of the same basis.
    """
    curves = _curves(measurement)
    found = []
    for port in (sweep for sweep in curves if sweep.form != "whole"):
        shims = [sweep for sweep in curves if sweep == port._replace(form="whole", on=sweep.on)]
        for shim in [shim for shim in shims if shim.on == port.on] or shims:
            if shared := curves[port].keys() & curves[shim].keys():
                tie, note = find_tie(curves[port], curves[shim])
                found.append(
                    Crossover(
                        workload=port.workload,
                        form="ported" if port.form == "ported" else "switchless",
                        on=port.on,
                        shim_on=shim.on,
                        basis=port.basis,
                        point=dict(port.point),
                        fewest_ecalls=min(shared),
                        most_ecalls=max(shared),
                        tie=tie,
                        note=note,
                    )
                )
    return found


def find_tie(port: Curve, shim: Curve) -> tuple[Tie | None, str]:
    """The tie beyond which the port is never ahead, and a note. The curves must share a point.

    Time is linear in ECALLs, so it is interpolated that way however the points are spaced.
    """
    counts = sorted(port.keys() & shim.keys())
    lead = {count: shim[count] - port[count] for count in counts}
    ahead = [count for count in counts if lead[count] > 0]
    none = f"No crossover from {counts[0]:,} to {counts[-1]:,} ECALLs"
    if not ahead:
        return None, f"{none}: the port is never faster."
    if ahead == counts:
        return None, f"{none}: the port is always faster."
    if ahead[-1] == counts[-1]:
        return None, f"{none}: the port is faster with the most, though not with fewer."
    before, after = ahead[-1], counts[counts.index(ahead[-1]) + 1]
    share = lead[before] / (lead[before] - lead[after])
    ecalls = before + share * (after - before)
    seconds = port[before] + share * (port[after] - port[before])
    changes = sum((lead[one] > 0) != (lead[other] > 0) for one, other in pairwise(counts))
    doubt = f"The lead changes {changes} times, and this is the last. More runs may settle it."
    tie = Tie(ecalls=ecalls, seconds=seconds, ecalls_per_second=ecalls / seconds)
    return tie, doubt if changes > 1 else ""


def _curves(measurement: Measurement) -> dict[_Sweep, dict[int, float]]:
    curves: dict[_Sweep, dict[int, float]] = defaultdict(dict)
    for entry in measurement.results:
        samples = [sample for sample in entry.samples if _CALLS in sample.extra]
        if samples and entry.workload and _SWEPT in entry.point and entry.on != "native":
            fixed = tuple(sorted(pair for pair in entry.point.items() if pair[0] != _SWEPT))
            sweep = _Sweep(entry.workload, fixed, entry.basis, entry.form or "whole", entry.on)
            calls = round(samples[0].extra[_CALLS])
            curves[sweep][calls] = median(sample.seconds for sample in samples)
    return curves
