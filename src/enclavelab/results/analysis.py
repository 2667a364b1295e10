"""What `bench` works out from its samples, and how that stands beside a paper's figures."""

from typing import Literal

from pydantic import Field

from enclavelab.results.claims import Plot
from enclavelab.results.document import Basis, Part

Contrast = Literal["ported over vanilla", "LibOS over vanilla", "LibOS over ported"]


class Overhead(Part):
    """One row of a table of overheads: one backend, one contrast and one size."""

    on: str
    """The backend."""
    basis: Basis
    """Where its figures come from."""
    contrast: Contrast
    """Which two ways of running are compared. Vanilla is a native run, and LibOS is the whole
    program in an enclave."""
    size: str
    """The workloads' size."""
    run_time: float
    """The geometric mean of the slowdowns in `workloads`."""
    workloads: dict[str, float]
    """The slowdown of each workload."""
    counters: dict[str, float] = Field(default_factory=dict)
    """Geometric means of ratios, for the counters that every workload has on both sides."""
    evictions: float | None = None
    """The mean number of evictions for a workload. It is not a ratio, since a native run has
    none."""
    eviction_ratio: float | None = None
    """Between two enclaves: the ratio of their mean evictions."""


class Factor(Part):
    """One term of a regression."""

    counters: list[str]
    """Its counter, or several if they move together so that the samples cannot tell them apart."""
    coefficient: float
    """Standard deviations of run time for one standard deviation of the counters."""


class Explanation(Part):
    """A standardised regression of one workload's run time on its counters, over all sizes."""

    workload: str
    """The workload's name."""
    form: str
    """The form that it ran in."""
    on: str
    """The backend that ran it."""
    basis: Basis
    """Where its figures come from."""
    samples: int
    """How many runs the regression rests on."""
    factors: list[Factor] = Field(default_factory=list)
    """The terms, the largest first. There are none if the samples allow no fit."""
    r_squared: float | None = None
    """The share of the variance in run time that the terms explain."""
    notes: list[str] = Field(default_factory=list)
    """Why there is no fit, or why to doubt it."""


class PagingCourse(Part):
    """The timeline of an entry's median run, in equal steps."""

    name: str
    """The entry's name."""
    basis: Basis
    """Where its figures come from."""
    seconds: float
    """The length of the run."""
    pages: dict[str, list[int]]
    """How many allocations, evictions and load-backs fell in each step."""


class Tie(Part):
    """The point at which a port and a shim take the same time."""

    ecalls: float
    """The number of ECALLs there."""
    seconds: float
    """The run time there."""
    ecalls_per_second: float
    """The ECALLs for each second of the port's run time."""


class Crossover(Part):
    """Where a port stops being faster than a shim, in one sweep over the number of ECALLs."""

    workload: str
    """The workload's name."""
    form: Literal["ported", "switchless"]
    """The form of the port."""
    on: str
    """The backend that ran the port."""
    shim_on: str
    """The backend that ran the shim."""
    basis: Basis
    """Where its figures come from."""
    point: dict[str, str] = Field(default_factory=dict)
    """What the sweep holds fixed."""
    fewest_ecalls: int
    """The start of the sweep."""
    most_ecalls: int
    """The end of the sweep."""
    tie: Tie | None = None
    """Where the two are equal. It is null if that is outside the sweep."""
    note: str = ""
    """Why there is no tie, or why it is in doubt."""


class Analysis(Part):
    """What `bench` works out from its samples."""

    overheads: list[Overhead] = Field(default_factory=list)
    """The mean slowdowns over the workloads."""
    explanations: list[Explanation] = Field(default_factory=list)
    """Which counters explain each workload's run time."""
    paging: list[PagingCourse] = Field(default_factory=list)
    """Paging over time."""
    crossovers: list[Crossover] = Field(default_factory=list)
    """Where a port stops being faster than a shim."""


class PaperFigure(Part):
    """One published figure, beside ours."""

    id: str
    """Its name for programs."""
    label: str
    """Its name for people."""
    where: str
    """The paper's table, figure or section."""
    unit: str
    """The unit of both figures."""
    published: float
    """The paper's figure."""
    published_basis: Basis
    """Where the paper's figure comes from."""
    on: str | None = None
    """The backend that gave ours."""
    ours: float | None = None
    """Our figure, if we have one."""
    basis: Basis | None = None
    """Where ours comes from."""
    note: str = ""
    """Why `ours` is missing, or how it differs from what the paper measured."""


class PaperComparison(Part):
    """A paper's figures beside ours."""

    name: str
    """The paper's short name."""
    source: str
    """Its citation."""
    machine: str
    """The machine that the paper used."""
    figures: list[PaperFigure]
    """Each of its figures, with ours."""
    plots: list[Plot] = Field(default_factory=list)
    """Its charts, as we can draw them."""
    untested: list[str] = Field(default_factory=list)
    """The claims that have no verdict because their experiment was not run, and why."""
    notes: list[str] = Field(default_factory=list)
    """How our experiment differs from the paper's."""
