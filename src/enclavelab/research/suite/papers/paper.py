"""What a file under `papers/` describes, and the means to read our figures from a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from enclavelab.core.errors import BadInput
from enclavelab.research.suite.planning import BenchChoice
from enclavelab.research.suite.selection import select
from enclavelab.research.suite.workload import Form
from enclavelab.results import Basis, Measurement
from enclavelab.results.measurement import Entry

_FEWEST_IN_SWEEP = 3


class OurFigure(NamedTuple):
    value: float
    basis: Basis
    note: str = ""


class NoFigure(Exception):
    """A figure cannot be made from these runs. The text says why."""


@dataclass(frozen=True)
class BackendRuns:
    """A result, as one backend other than native shows it."""

    measurement: Measurement
    on: str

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
        raise NoFigure(f"{case} was not run {form} on {on}{self.why_not}.")

    def sweep(self, workload: str, over: str, **point: str) -> dict[int, Entry]:
        """By a number in their points, rising."""
        found = {
            int(each.point[over]): each for each in self.entries(workload, "whole", False, **point)
        }
        self.require_sweep(len(found))
        return dict(sorted(found.items()))

    def require_sweep(self, points: int) -> None:
        if points < _FEWEST_IN_SWEEP:
            raise NoFigure(f"The sweep has too few points{self.why_not}.")

    @property
    def why_not(self) -> str:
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


class Experiment(NamedTuple):
    names: Sequence[str]
    forms: Sequence[Form] = ("whole",)
    sizes: Sequence[str] = ()


@dataclass(frozen=True)
class Paper:
    """Its published figures are in the TOML file of the same name."""

    name: str
    platform: str
    """The nearest to its machine."""
    experiments: Sequence[Experiment]
    figures: Mapping[str, Callable[[BackendRuns], OurFigure]]
    """By the published figures' ids. Each raises NoFigure if it cannot be made."""

    def choices(
        self, names: Sequence[str], sizes: Sequence[str], forms: Sequence[Form]
    ) -> list[BenchChoice]:
        """Its experiments, or those named, in its own sizes and forms unless others are given."""
        choices = {
            workload.name: BenchChoice(workload, sizes or each.sizes, forms or each.forms)
            for each in self.experiments
            for workload in select(each.names)
        }
        wanted = [workload.name for workload in select(names)] if names else list(choices)
        if foreign := [name for name in wanted if name not in choices]:
            raise BadInput(
                f"{foreign[0]} is not one of the experiments of {self.name}.",
                "Leave out that name, or --paper.",
            )
        return [choices[name] for name in wanted]
