"""What a file under `papers/` describes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from enclavelab.core.errors import BadInput
from enclavelab.research.claims import Conclusion
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.papers.runs import BackendRuns, OurFigure
from enclavelab.research.suite.planning import BenchChoice
from enclavelab.research.suite.selection import select
from enclavelab.research.suite.workload import Form
from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Plot


class Experiment(NamedTuple):
    names: Sequence[str]
    forms: Sequence[Form] = ("whole",)
    sizes: Sequence[str] = ()
    cores: int = 0
    """The hardware threads that its full sweep needs. With fewer it is only replayed."""
    quick_sizes: Sequence[str] = ()
    """With --quick, if they differ."""


@dataclass(frozen=True)
class Paper:
    """Its published figures are in the TOML file of the same name."""

    name: str
    platform: str
    """The nearest to its machine."""
    experiments: Sequence[Experiment]
    figures: Mapping[str, Callable[[BackendRuns], OurFigure]]
    """By the published figures' ids. Each raises NoFigure if it cannot be made."""
    plots: Mapping[str, Callable[[Lab], Plot]] = field(default_factory=dict)
    """Each of its figures that we can draw, by its name in the paper. These too raise NoFigure."""
    conclusions: Sequence[Conclusion[PaperComparison]] = ()
    """Judged by our figures and plots."""

    def choices(
        self, names: Sequence[str], sizes: Sequence[str], forms: Sequence[Form], quick: bool = False
    ) -> list[BenchChoice]:
        """Its experiments, or those named, in its own sizes and forms unless others are given."""
        choices = {
            workload.name: BenchChoice(
                workload,
                sizes or (quick and each.quick_sizes) or each.sizes,
                forms or each.forms,
                each.cores,
            )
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
