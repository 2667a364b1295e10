"""What `bench` works out from its samples, and how that stands beside a paper's figures."""

from typing import Literal

from pydantic import Field

from enclavelab.results.claims import Plot
from enclavelab.results.document import Basis, Part

Contrast = Literal["ported over vanilla", "LibOS over vanilla", "LibOS over ported"]


class Overhead(Part):
    """One row of a table of overheads: one backend, one contrast and one size."""

    on: str
    basis: Basis
    contrast: Contrast
    size: str
    run_time: float
    """The geometric mean of `workloads`."""
    workloads: dict[str, float]
    """The slowdown of each."""
    counters: dict[str, float] = Field(default_factory=dict)
    """Geometric means of ratios, for the counters that every workload has on both sides."""
    evictions: float | None = None
    """The mean number for a workload. Vanilla has none to divide by."""
    eviction_ratio: float | None = None
    """Between two enclaves: the ratio of their mean evictions."""


class Factor(Part):
    counters: list[str]
    """More than one if they move together, so that the samples cannot tell them apart."""
    coefficient: float
    """Standard deviations of run time for one standard deviation of the counters."""


class Explanation(Part):
    """A standardised regression of one workload's run time on its counters, over all sizes."""

    workload: str
    form: str
    on: str
    basis: Basis
    samples: int
    factors: list[Factor] = Field(default_factory=list)
    """The largest first. There are none if the samples allow no fit, and `notes` says why."""
    r_squared: float | None = None
    notes: list[str] = Field(default_factory=list)


class PagingCourse(Part):
    """The timeline of an entry's median run, in equal steps."""

    name: str
    basis: Basis
    seconds: float
    pages: dict[str, list[int]]
    """How many allocations, evictions and load-backs fell in each step."""


class Tie(Part):
    ecalls: float
    seconds: float
    ecalls_per_second: float
    """Of the port's run time."""


class Crossover(Part):
    """Where a port stops being faster than a shim, in one sweep over the number of ECALLs."""

    workload: str
    form: Literal["ported", "switchless"]
    on: str
    shim_on: str
    basis: Basis
    point: dict[str, str] = Field(default_factory=dict)
    """What the sweep holds fixed."""
    fewest_ecalls: int
    most_ecalls: int
    tie: Tie | None = None
    """There is none if it is not in that range."""
    note: str = ""
    """Why there is no tie, or why it is in doubt."""


class Analysis(Part):
    overheads: list[Overhead] = Field(default_factory=list)
    explanations: list[Explanation] = Field(default_factory=list)
    paging: list[PagingCourse] = Field(default_factory=list)
    crossovers: list[Crossover] = Field(default_factory=list)


class PaperFigure(Part):
    id: str
    label: str
    where: str
    """The paper's table, figure or section."""
    unit: str
    published: float
    published_basis: Basis
    on: str | None = None
    ours: float | None = None
    basis: Basis | None = None
    note: str = ""
    """Why `ours` is missing, or how it differs from what the paper measured."""


class PaperComparison(Part):
    name: str
    source: str
    machine: str
    """The paper's."""
    figures: list[PaperFigure]
    plots: list[Plot] = Field(default_factory=list)
    untested: list[str] = Field(default_factory=list)
    """The claims that have no verdict because their experiment was not run, and why."""
    notes: list[str] = Field(default_factory=list)
