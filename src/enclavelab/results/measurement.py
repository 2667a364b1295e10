"""The document that `run` writes. A figure that was not measured is null or left out, never 0."""

from typing import Literal

from pydantic import Field

from enclavelab.core.errors import JobFailed
from enclavelab.core.machine import Machine
from enclavelab.jobs.loads.metrics import Latency
from enclavelab.jobs.root import ImageUse
from enclavelab.platforms import Settings
from enclavelab.results.analysis import Analysis, PaperComparison
from enclavelab.results.claims import Claim
from enclavelab.results.document import Basis, Document, Part, Unwritten
from enclavelab.results.finding import Finding


class Timeline(Part):
    """Totals since the target's launch, at some moments of one run."""

    seconds: list[float]
    totals: dict[str, list[int]]
    """The backend's EPC counts, and `allocations`: the most pages that were resident so far."""


class Sample(Part):
    """One run. With a load, its times and counts cover the load's window only."""

    order: int
    """Its place among all the runs of the measurement, from 0."""
    basis: Basis | None = None
    """The backend's once this run had ended. A real runtime shows it only by running."""
    seconds: float
    """The workload's measured phase, if it reports one."""
    whole_seconds: float | None = None
    """The whole run, where `seconds` is only a phase. CPU time and counts cover the whole run."""
    cpu_seconds: float
    operations: int | None = None
    throughput: float | None = None
    counts: dict[str, int] = Field(default_factory=dict)
    """The backend's own, such as OCALLs and EPC faults."""
    counters: dict[str, int] = Field(default_factory=dict)
    """The processor's."""
    mpki: dict[str, float] = Field(default_factory=dict)
    """For each counter of misses, how many there were in a thousand instructions."""
    latency: Latency = Latency()
    extra: dict[str, float] = Field(default_factory=dict)
    """Figures that the job read from its load under names of its own."""
    added_cpu_seconds: dict[str, float] = Field(default_factory=dict)
    event_latency_seconds: dict[str, float] = Field(default_factory=dict)
    """The mean time that the kernel took over one of a count, such as an EPC fault."""
    startup_seconds: float | None = None
    peak_resident_bytes: int | None = None
    peak_mapped_bytes: int | None = None
    enclave_bytes: int | None = None
    peak_workers: int | None = None
    peak_responders: int | None = None
    load_threads: int | None = None
    load_cpu_seconds: float | None = None
    timeline: Timeline | None = None
    """Paging over time, where the backend can see it. It includes what precedes a load."""
    warnings: list[str] = Field(default_factory=list)


class Failure(Part):
    """A run that gave no sample."""

    order: int
    warmup: bool
    cause: str
    fix: str
    output: Unwritten
    """The last lines of the program that failed."""


class Summary(Part):
    """Of one figure over the samples."""

    median: float
    trimmed_mean: float
    """Without the lowest and the highest quarter."""
    min: float
    max: float
    spread: float | None
    """The standard deviation as a share of the mean. One sample has none."""


class Ratio(Part):
    """Of two medians, with a 95% bootstrap interval if each has enough samples."""

    estimate: float
    low: float | None
    high: float | None


class Comparison(Part):
    against: str
    """The name of the entry that is the baseline."""
    metric: Literal["seconds", "throughput"]
    slowdown: Ratio
    """Above 1 is slower than the baseline, whichever the metric."""
    cpu: Ratio | None
    """CPU time; for each operation if the load counted them."""


class Entry(Part):
    """One job on one backend, at one point of a sweep."""

    name: str
    on: str
    basis: Basis
    workload: str | None = None
    size: str | None = None
    form: Literal["whole", "ported", "switchless"] | None = None
    footprint_bytes: int | None = None
    """The memory that the size asked for. Only `bench` gives it, and the three above."""
    program: Literal["original", "rewrite"] | None = None
    """Whether a standard workload ran the published program, or our code in its place. Of a
    server, this tells of the load."""
    original: str | None = None
    """That program's name and version."""
    point: dict[str, str] = Field(default_factory=dict)
    """The swept values that apply to it."""
    command: list[str]
    settings: Settings | None = None
    """As the backend applied them. A native run has none."""
    target_processors: list[int]
    load_processors: list[int]
    """Empty if the load ran on another node."""
    node: str | None = None
    """The cluster's target node that ran it."""
    ssbd: bool = False
    samples: list[Sample]
    warmup: list[Sample] = Field(default_factory=list)
    failures: list[Failure] = Field(default_factory=list)
    summary: dict[str, Summary] = Field(default_factory=dict)
    """For each figure that every sample has, by a name such as 'seconds' or 'latency.p99'."""
    comparison: Comparison | None = None
    estimated: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    findings: list[Finding] = Field(default_factory=list)

    @property
    def slowdown(self) -> Ratio | None:
        return self.comparison.slowdown if self.comparison else None

    def median(self, name: str) -> float | None:
        return self.summary[name].median if name in self.summary else None


class Skipped(Part):
    """A workload that was asked for and not run."""

    workload: str
    reason: str


class Measurement(Document):
    kind: Literal["measurement"] = "measurement"
    command: list[str]
    image: ImageUse | None = None
    seed: int | None = None
    """Of the order of the runs, and of the bootstrap."""
    interrupted: bool = False
    results: list[Entry]
    quick: bool = False
    """Whether this is the small version of the suite."""
    skipped: list[Skipped] = Field(default_factory=list)
    resumed: int = 0
    """How many of the runs an earlier, interrupted command took."""
    analysis: Analysis | None = None
    paper: PaperComparison | None = None
    claims: list[Claim] = Field(default_factory=list)
    nodes: dict[str, Machine] = Field(default_factory=dict)
    """The machines of a cluster's nodes. Only `bench` gives this, and the six above."""

    def raise_if_failed(self) -> None:
        """Raise JobFailed with the last failure, if any run failed."""
        failures = [(failure, entry) for entry in self.results for failure in entry.failures]
        if failures:
            last, entry = max(failures, key=lambda pair: pair[0].order)
            runs = (
                "A run failed" if len(failures) == 1 else f"{len(failures)} runs failed, the last"
            )
            raise JobFailed(f"{runs} on {entry.name}: {last.cause}", last.fix, last.output)
