"""The document that `predict` writes. With a load, its figures cover the load's window only."""

from typing import Literal

from pydantic import Field

from enclavelab.core.working_set import WorkingSets
from enclavelab.platforms import Calling, Runtime
from enclavelab.results.document import Part
from enclavelab.results.finding import Finding
from enclavelab.results.stacks import Function, Stacks
from enclavelab.results.verdict import Judged


class Native(Part):
    """The recording, without the recorder's own cost, at the target's CPU speed."""

    seconds: float
    cpu_seconds: float


class Enclave(Part):
    seconds: float
    """The native seconds, plus what the enclave and the target's cores change in the replay."""
    cpu_seconds: float
    startup_seconds: float
    """Building the enclave and loading the program; for a server, all it adds before the load."""


class StartupCost(Part):
    """What comes before the program, beside `startup_seconds`. None of it is in the slowdown."""

    name: Literal["boot", "memory", "attestation"]
    seconds: float
    low_seconds: float
    high_seconds: float
    origin: str
    source: str


class Slowdown(Part):
    """Of a batch job's run time, or of a server's peak throughput."""

    estimate: float
    low: float
    high: float


class Replayed(Part):
    """Both sides of the slowdown, by the same model on the target's cores."""

    native_seconds: float
    enclave_seconds: float
    lock_wait_seconds: float
    """Summed over the threads that waited for a lock of the whole enclave."""


class EpcPages(Part):
    """What the kernel's driver does with pages of the EPC."""

    allocations: int
    evictions: int
    load_backs: int


class Counts(Part):
    syscalls: int
    raw_syscalls: int
    clock_reads: int
    ocalls: int
    exits: int
    """Times that a thread left the enclave by itself, rather than ask a responder."""
    epc_faults: int
    """Those on pages that had been used before."""
    epc_pages: EpcPages | None = None
    """During the run. Its load-backs include the first uses of pages that start-up evicted."""
    startup_epc_pages: EpcPages | None = None
    modelled_tlb_flushes: int | None = None
    modelled_tlb_misses: int | None = None
    """Those that the flushes add. Both come from the model, and no hardware counted them."""
    halts: int | None = None
    cross_wakes: int | None = None
    notifications: int | None = None
    """In a VM: halts of a vCPU, wake-ups of another, and exits that notify a device."""


class Sizing(Part, WorkingSets):
    peak_mapped_bytes: int
    working_set_bytes: int
    peak_threads: int
    peak_processes: int
    total_working_set_bytes: int
    """Of the processes alive at once, which share the EPC."""
    enclave_bytes: int | None
    """The size that was priced. A confidential VM has none."""


class Percentiles(Part):
    """From when an operation reaches the server to when its last reply leaves."""

    p50_seconds: float
    p90_seconds: float
    p99_seconds: float


class LatencyRange(Part):
    low: Percentiles
    high: Percentiles | None
    """None if at that end the server does not keep up with the rate."""


class Latency(Part):
    rate: float | None
    """Operations a second that arrive at random. None for the recorded clients, which each wait
    for their reply."""
    is_the_loads_rate: bool = False
    """Whether the recorded load held itself to that rate."""
    native: Percentiles | None
    enclave: Percentiles | None
    """None if the rate is past that side's peak. A program that cannot run has none either."""
    native_range: LatencyRange | None = None
    enclave_range: LatencyRange | None = None
    """They allow for a machine whose speed varies and that pauses the server, and in the enclave
    for the slowdown's range."""


class LoadPoint(Percentiles):
    rate: float


class Server(Part):
    design: Literal["event-loop", "thread-per-connection", "thread-pool"]
    requests: int
    """As seen on the server's sockets. Pipelined operations make one request."""
    connections: int
    serving_threads: int
    busiest_share: float
    """How much of the recording the busiest thread was not waiting for work."""
    native_throughput: float
    enclave_throughput: float | None
    """Peaks, in operations a second; in requests a second if the load counted no operations.
    A program that cannot run has none in the enclave."""
    native_requests_per_poll: float | None
    enclave_requests_per_poll: float | None
    background_cpu_seconds: float = 0
    """The added CPU time of threads that no request waits for, which is not in the slowdown."""
    peak_ocalls_per_operation: float
    """In the enclave at its peak, where polls return more at once than in the recording."""
    latency: Latency | None = None
    native_latency_curve: list[LoadPoint] = Field(default_factory=list)
    enclave_latency_curve: list[LoadPoint] = Field(default_factory=list)
    """For arrivals at random, from a light load to one near that side's peak."""


class Cost(Part):
    """What the calls of one syscall, or on one file, add. Waiting for responders is left out."""

    name: str
    calls: int
    ocalls: int
    added_cpu_seconds: float


class FileCost(Cost):
    protection: str


class MissRatioPoint(Part):
    bytes: int
    misses: int
    """Page accesses that a memory of this size would miss, first touches aside."""
    miss_ratio: float
    """Their share of the page reuses that the sampler could see."""


class Paging(Part):
    """The same replay under one paging policy. Start-up is left out."""

    policy: str
    faults: int
    """Times that a thread stopped for a page that it had used before, as in `counts.epc_faults`."""
    first_uses: int = 0
    """Times that it stopped for a page that start-up had evicted. No policy changes them."""
    evictions: int
    load_backs: int
    """Those beyond the faults and first uses were read ahead."""
    slowdown: float


class Slice(Part):
    """A stretch of the recording, from the end of the one before."""

    end_seconds: float
    native_cpu_seconds: float
    added_cpu_seconds: dict[str, float]


class Prediction(Judged):
    kind: Literal["prediction"] = "prediction"
    basis: Literal["predicted"] = "predicted"
    verdict_basis: Literal["predicted", "native", "emulated", "no-enclave"] = "predicted"
    """As a check's `basis`, if the job was tried. The figures are predicted all the same."""
    command: list[str]
    platform: str
    runtime: Runtime
    calling: Calling
    operations: int | None
    native: Native
    enclave: Enclave
    startup: list[StartupCost] = Field(default_factory=list)
    slowdown: Slowdown
    rerun: Slowdown | None = None
    """Where the estimate may land if the job is recorded again. The slowdown's range holds it."""
    replayed: Replayed
    server: Server | None
    counts: Counts
    added_cpu_seconds: dict[str, float]
    """By cause. It sums to the enclave's CPU seconds less the native ones."""
    sizing: Sizing
    findings: list[Finding]
    warnings: list[str]
    """Reasons to doubt this prediction in particular."""
    left_out: list[str]
    """What the model does not know, or only allows for in the range."""
    store_bypass_measured: bool
    syscalls: list[Cost]
    files: list[FileCost]
    """The costliest, in order."""
    miss_ratio_curve: list[MissRatioPoint]
    timeline: list[Slice]
    paging: list[Paging] = Field(default_factory=list)
    """For each policy that was asked for."""
    functions: list[Function] = Field(default_factory=list)
    """The costliest, in order."""
    stacks: Stacks | None = None
    """None if the profile has no stacks."""

    @property
    def headline_startup_seconds(self) -> float:
        """Building an enclave and loading the program, or all that a guest adds before it runs."""
        before = [] if self.settings.technology.has_enclave else self.startup
        return self.enclave.startup_seconds + sum(cost.seconds for cost in before)
