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
    """The moments, in seconds since the launch."""
    totals: dict[str, list[int]]
    """The backend's EPC counts at each moment. `allocations` is the most pages that were resident
    so far."""


class Sample(Part):
    """One run. With a load, its times and counts cover only the time that the load ran. A figure
    that was not measured is null or left out, and never 0."""

    order: int
    """Its place among all the runs of the measurement, from 0."""
    basis: Basis | None = None
    """Where its figures come from. A real runtime shows that only by running."""
    seconds: float
    """The run time, or the workload's measured phase if it reports one."""
    whole_seconds: float | None = None
    """The whole run, where `seconds` is only a phase. CPU time and counts cover the whole run."""
    cpu_seconds: float
    """The CPU time of all the target's processes, and never the load's."""
    operations: int | None = None
    """How many operations the load reported."""
    throughput: float | None = None
    """The operations a second."""
    counts: dict[str, int] = Field(default_factory=dict)
    """What the backend counted, such as `syscalls`, `ocalls`, `exits` and `epc_faults`. It is empty
    for a native run. The emulator's `delegated` are the calls that responders made, and its
    `fallbacks` those that exited instead. Paging also gives `epc_evictions` and `epc_load_backs`.
    Of the latter, `epc_read_aheads` took no fault, and `epc_first_uses` are first uses of pages
    that start-up evicted, and pages of `tmpfs` files. `epc_allocations` are the pages that EDMM
    added. `startup_epc_allocations`, `startup_epc_evictions` and `startup_epc_load_backs` are in no
    other count. A debug build of Gramine gives `enters`, `exits`, `async_exits`, `sync_signals` and
    `async_signals`. The SDK gives `switchless_ecalls`, `switchless_ocalls`, `fallback_ecalls` and
    `fallback_ocalls`."""
    counters: dict[str, int] = Field(default_factory=dict)
    """The processor's counters, in user mode: `cycles`, `instructions`, `llc_misses`,
    `dtlb_misses`, `page_walk_cycles` and `stall_cycles`. Those that the machine lacks are left out,
    and all are if `perf_event_paranoid` is above 2."""
    mpki: dict[str, float] = Field(default_factory=dict)
    """For each counter of misses, how many there were in a thousand instructions."""
    latency: Latency = Latency()
    """The latency that the load reported."""
    extra: dict[str, float] = Field(default_factory=dict)
    """Figures that the job read from its load under names of its own, or a workload's own
    figures. Those include `load_seconds`, `kernel_calls`, `bytes_per_second` and `latency_ns`. The
    threaded copy adds `thread_bytes_per_second`, `thread_latency_ns`,
    `slowest_thread_bytes_per_second` and `fastest_thread_bytes_per_second`. `sse/interactivity`
    gives `native_syscalls_per_operation`, `native_syscalls_per_cpu_second` and
    `native_syscall_share`. The original programs give `objective`, `support_vectors`,
    `lookups_per_second`, `read_bytes_per_second`, `write_bytes_per_second` and
    `misses_per_second`."""
    added_cpu_seconds: dict[str, float] = Field(default_factory=dict)
    """What the emulator charged, by cause, without the time really spent polling. `library_os` is
    negative if serving calls inside saves more than it costs."""
    event_latency_seconds: dict[str, float] = Field(default_factory=dict)
    """The mean time that the kernel took for an EPC fault, an eviction and a load-back. Only a real
    enclave that is run as root has them."""
    startup_seconds: float | None = None
    """The start-up that the emulator computed, or that a real runtime took."""
    peak_resident_bytes: int | None = None
    """The most memory that the target had in RAM."""
    peak_mapped_bytes: int | None = None
    """The most memory that it had mapped."""
    enclave_bytes: int | None = None
    """The size of its enclave."""
    peak_workers: int | None = None
    """The most threads of the program in any one process."""
    peak_responders: int | None = None
    """The most responders in any one process."""
    load_threads: int | None = None
    """The threads of the load generator."""
    load_cpu_seconds: float | None = None
    """The CPU time of the load generator."""
    timeline: Timeline | None = None
    """Paging over time, where the backend can see it. It includes what precedes a load."""
    warnings: list[str] = Field(default_factory=list)
    """Reasons to doubt this run's figures."""


class Failure(Part):
    """A run that gave no sample."""

    order: int
    """Its place among all the runs of the measurement, from 0."""
    warmup: bool
    """Whether it was a warm-up run."""
    cause: str
    """Why it failed."""
    fix: str
    """What to try."""
    output: Unwritten
    """The last lines of the program that failed. They may hold secrets, so this is empty in a
    file."""


class Summary(Part):
    """One figure over all the samples."""

    median: float
    """The median."""
    trimmed_mean: float
    """The mean without the lowest and the highest quarter."""
    min: float
    """The lowest value."""
    max: float
    """The highest value."""
    spread: float | None
    """The standard deviation as a share of the mean. One sample has none."""


class Ratio(Part):
    """The ratio of two medians, with a 95% bootstrap interval if each has enough samples."""

    estimate: float
    """The ratio itself."""
    low: float | None
    """The low end of the interval."""
    high: float | None
    """The high end of the interval."""


class Comparison(Part):
    """An entry against its baseline."""

    against: str
    """The name of the entry that is the baseline."""
    metric: Literal["seconds", "throughput"]
    """The figure that is compared."""
    slowdown: Ratio
    """The ratio of that figure. Above 1 is slower than the baseline, whichever the metric."""
    cpu: Ratio | None
    """The ratio of CPU time, for each operation if the load counted them."""


class Entry(Part):
    """One job on one backend, at one point of a sweep."""

    name: str
    """Its name in tables."""
    on: str
    """The backend that ran it."""
    basis: Basis
    """Where its figures come from. Only `hardware` is a run on protected hardware."""
    workload: str | None = None
    """In `bench`, the workload's name."""
    size: str | None = None
    """In `bench`, the workload's size."""
    form: Literal["whole", "ported", "switchless"] | None = None
    """In `bench`, whether the whole program or only a ported part was inside."""
    footprint_bytes: int | None = None
    """In `bench`, the memory that the size asked for."""
    program: Literal["original", "rewrite"] | None = None
    """Whether a standard workload ran the published program, or our code in its place. For a
    server, this is about the load generator."""
    original: str | None = None
    """The published program's name and version."""
    point: dict[str, str] = Field(default_factory=dict)
    """The swept values that apply to it."""
    command: list[str]
    """The target's command."""
    settings: Settings | None = None
    """The settings as the backend applied them. A native run has none."""
    target_processors: list[int]
    """The processors that the target could run on."""
    load_processors: list[int]
    """The processors that the load could run on. It is empty if the load ran on another node."""
    node: str | None = None
    """The cluster's target node that ran it."""
    ssbd: bool = False
    """Whether store bypass was really disabled."""
    samples: list[Sample]
    """The runs that count."""
    warmup: list[Sample] = Field(default_factory=list)
    """The runs before those, which do not count."""
    failures: list[Failure] = Field(default_factory=list)
    """The runs that failed."""
    summary: dict[str, Summary] = Field(default_factory=dict)
    """The statistics of each figure that every sample has, by a name such as `seconds`,
    `latency.p99` or `counts.ocalls`."""
    comparison: Comparison | None = None
    """The entry against its baseline, if it has one."""
    estimated: list[str] = Field(default_factory=list)
    """What the backend only estimated, and did not measure."""
    notes: list[str] = Field(default_factory=list)
    """Remarks, such as how a real runtime ran the job."""
    findings: list[Finding] = Field(default_factory=list)
    """Reasons to doubt its figures."""

    @property
    def slowdown(self) -> Ratio | None:
        return self.comparison.slowdown if self.comparison else None

    def median(self, name: str) -> float | None:
        return self.summary[name].median if name in self.summary else None


class Skipped(Part):
    """A workload that was asked for and not run."""

    workload: str
    """The workload's name."""
    reason: str
    """Why it was not run."""


class Measurement(Document):
    """The result of `run` or `bench`."""

    kind: Literal["measurement"] = "measurement"
    command: list[str]
    """The target's command."""
    image: ImageUse | None = None
    """The container image that the job ran in, if any."""
    seed: int | None = None
    """The seed of the order of the runs, and of the bootstrap."""
    interrupted: bool = False
    """Whether the command was stopped before all its runs were done."""
    results: list[Entry]
    """An entry for each job, backend and point of a sweep."""
    quick: bool = False
    """In `bench`, whether this is the small version of the suite."""
    skipped: list[Skipped] = Field(default_factory=list)
    """In `bench`, the workloads that could not run."""
    resumed: int = 0
    """In `bench`, how many of the runs an earlier, interrupted command took."""
    analysis: Analysis | None = None
    """In `bench`, what is worked out from the samples."""
    paper: PaperComparison | None = None
    """With `bench --paper`, the paper's figures beside ours."""
    claims: list[Claim] = Field(default_factory=list)
    """With `bench --paper`, the paper's claims with our verdicts."""
    nodes: dict[str, Machine] = Field(default_factory=dict)
    """In `bench` on a cluster, the machine of each node."""

    def raise_if_failed(self) -> None:
        """Raise JobFailed with the last failure, if any run failed."""
        failures = [(failure, entry) for entry in self.results for failure in entry.failures]
        if failures:
            last, entry = max(failures, key=lambda pair: pair[0].order)
            runs = (
                "A run failed" if len(failures) == 1 else f"{len(failures)} runs failed, the last"
            )
            raise JobFailed(f"{runs} on {entry.name}: {last.cause}", last.fix, last.output)
