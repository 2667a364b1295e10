"""Reading our figures from the runs of `bench`."""

from dataclasses import dataclass
from typing import NamedTuple

from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.workload import Form
from enclavelab.results import Basis, Measurement
from enclavelab.results.measurement import Entry

_FEWEST_IN_SWEEP = 3


class OurFigure(NamedTuple):
    value: float
    basis: Basis
    note: str = ""


@dataclass(frozen=True)
class BackendRuns:
    """A result, as one backend other than native shows it."""

    measurement: Measurement
    on: str
    narrowed: frozenset[str] = frozenset()
    """The paper's workloads that the user left out, or ran in fewer sizes or forms."""

    def entries(
        self, workload: str, form: Form = "whole", native: bool = False, **point: str
    ) -> list[Entry]:
        """Those that have samples. Natively a case has no enclave's settings in its point."""
        on = "native" if native else self.on
        found = [
            entry
            for entry in self.measurement.results
            if (entry.workload, entry.form, entry.on) == (workload, form, on)
            and all(entry.point.get(name, value) == value for name, value in point.items())
        ]
        if sampled := [entry for entry in found if entry.samples]:
            return sampled
        causes = [failure.cause for entry in found for failure in entry.failures]
        causes += [
            each.reason for each in self.measurement.skipped if each.workload.split()[0] == workload
        ]
        if causes:
            raise NoFigure(f"{workload} gave no sample: {causes[0].rstrip('.')}.")
        case = " ".join([workload, *map("=".join, point.items())])
        raise NoFigure(
            f"{case} was not run {form} on {on}{self._why_not(workload in self.narrowed)}."
        )

    def sweep(self, workload: str, over: str, **point: str) -> dict[int, Entry]:
        """By a number in their points, rising."""
        found = {
            int(each.point[over]): each for each in self.entries(workload, "whole", False, **point)
        }
        self.require_sweep(len(found))
        return dict(sorted(found.items()))

    def require_sweep(self, points: int) -> None:
        if points < _FEWEST_IN_SWEEP:
            raise NoFigure(f"The sweep has too few points{self._why_not(False)}.")

    @property
    def why_not(self) -> str:
        return self._why_not(bool(self.narrowed))

    def _why_not(self, narrowed: bool) -> str:
        if narrowed:
            return " (the command asks for only part of the paper)"
        if self.measurement.interrupted:
            return " (interrupted)"
        return " (--quick)" if self.measurement.quick else ""


def median(entry: Entry, name: str) -> float:
    if name not in entry.summary:
        raise NoFigure(f"{entry.on} gives no {name.rpartition('.')[2]}.")
    return entry.summary[name].median


def over_native(entry: Entry) -> float:
    if not (entry.comparison and entry.comparison.against.endswith(" on native")):
        raise NoFigure("It needs native runs, as the first backend.")
    return entry.comparison.slowdown.estimate


def at_threads(entry: Entry, threads: int) -> OurFigure:
    """A number of threads, which means little without the number of cores."""
    cores = len(entry.target_processors)
    return OurFigure(threads, entry.basis, f"Ours had {cores} hardware threads, and the paper's 8.")
