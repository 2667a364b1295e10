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
    """The run time. For a batch job, it leaves out time lost to other jobs."""
    cpu_seconds: float
    """The CPU time of all its processes."""


class Enclave(Part):
    """The same run as it is predicted in the enclave."""

    seconds: float
    """The run time without start-up: the native seconds, plus what the enclave and the target's
    cores change."""
    cpu_seconds: float
    """The CPU time of all its processes."""
    startup_seconds: float
    """The time to build the enclave and load the program. For a server, it is all that the enclave
    adds before the load."""


class StartupCost(Part):
    """A cost that comes before the program, beside `startup_seconds`. It is not in the slowdown."""

    name: Literal["boot", "memory", "attestation"]
    """Booting a guest, accepting its memory, or one attestation."""
    seconds: float
    """The estimate of its time."""
    low_seconds: float
    """The low end of its range."""
    high_seconds: float
    """The high end of its range."""
    origin: str
    """How the platform's constant was found, such as `published`."""
    source: str
    """Where that constant comes from."""


class Slowdown(Part):
    """How many times longer a batch job runs, or how many times lower a server's peak throughput
    is."""

    estimate: float
    """The most likely value."""
    low: float
    """The low end of its range."""
    high: float
    """The high end of its range."""


class Replayed(Part):
    """Both sides of the slowdown, from the same model on the target's cores. Their ratio is the
    estimate."""

    native_seconds: float
    """The replay's time without an enclave."""
    enclave_seconds: float
    """The replay's time in the enclave."""
    lock_wait_seconds: float
    """The time that threads waited for a lock of the whole enclave, summed over them."""


class EpcPages(Part):
    """What the kernel's driver does with pages of the EPC."""

    allocations: int
    """The pages that it hands out."""
    evictions: int
    """The pages that it moves out of the EPC."""
    load_backs: int
    """The pages that it brings back in."""


class Counts(Part):
    """How often the things that cost time happen."""

    syscalls: int
    """The program's system calls."""
    raw_syscalls: int
    """The system calls that it made without the C library."""
    clock_reads: int
    """Its reads of the clock."""
    ocalls: int
    """The calls that the runtime passes to the host."""
    exits: int
    """The times that a thread left the enclave itself, and did not ask a responder."""
    epc_faults: int
    """The EPC faults on pages that had been used before."""
    epc_pages: EpcPages | None = None
    """Paging during the run. Its load-backs include the first uses of pages that start-up
    evicted."""
    startup_epc_pages: EpcPages | None = None
    """Paging while the enclave starts."""
    modelled_tlb_flushes: int | None = None
    """The flushes of the TLB. They come from the model, and no hardware counted them."""
    modelled_tlb_misses: int | None = None
    """The TLB misses that those flushes add, also from the model."""
    halts: int | None = None
    """In a VM, the times that a virtual processor halted."""
    cross_wakes: int | None = None
    """In a VM, the times that one virtual processor woke another."""
    notifications: int | None = None
    """In a VM, the exits that notify a device."""


class Sizing(Part, WorkingSets):
    """How much memory and how many threads the program needs."""

    peak_mapped_bytes: int
    """The most memory that one process had mapped, whether or not it used it."""
    working_set_bytes: int
    """The most memory that one process really used."""
    peak_threads: int
    """The most threads that one process had at once."""
    peak_processes: int
    """The most processes that were alive at once."""
    total_working_set_bytes: int
    """The memory used by all the processes that were alive at once, which share the EPC."""
    enclave_bytes: int | None
    """The size of enclave that was priced. It is null for a confidential VM."""


class Percentiles(Part):
    """Latency, from when an operation reaches the server to when its last reply leaves."""

    p50_seconds: float
    """The median."""
    p90_seconds: float
    """The time within which 90% are answered."""
    p99_seconds: float
    """The time within which 99% are answered."""


class LatencyRange(Part):
    """The ends of the range of a latency."""

    low: Percentiles
    """The low end."""
    high: Percentiles | None
    """The high end. It is null if at that end the server does not keep up with the rate."""


class Latency(Part):
    """A server's predicted latency at one load."""

    rate: float | None
    """The operations a second, which arrive at random. Null stands for the recorded clients, which
    each wait for their reply."""
    is_the_loads_rate: bool = False
    """Whether the recorded load held itself to that rate."""
    native: Percentiles | None
    """The latency without an enclave. It is null if the rate is past the native peak."""
    enclave: Percentiles | None
    """The latency in the enclave. It is null if the rate is past the peak there, or if the program
    cannot run."""
    native_range: LatencyRange | None = None
    """Its native range, which allows for a machine whose speed varies and that pauses the
    server."""
    enclave_range: LatencyRange | None = None
    """Its range in the enclave, which also allows for the slowdown's range."""


class LoadPoint(Percentiles):
    """The latency at one rate."""

    rate: float
    """The operations a second, which arrive at random."""


class Server(Part):
    """What is predicted of a server under its load."""

    design: Literal["event-loop", "thread-per-connection", "thread-pool"]
    """How the server shares out its connections."""
    requests: int
    """The requests seen on the server's sockets. Pipelined operations make one request."""
    connections: int
    """The connections that the load used."""
    serving_threads: int
    """The threads that answer requests."""
    busiest_share: float
    """The share of the recording in which the busiest thread was not waiting for work."""
    native_throughput: float
    """The native peak, in operations a second, or in requests if the load counted no operations."""
    enclave_throughput: float | None
    """The peak in the enclave, in the same unit. It is null if the program cannot run."""
    native_requests_per_poll: float | None
    """How many requests one poll returns at the native peak, if the server polls."""
    enclave_requests_per_poll: float | None
    """How many one poll returns at the peak in the enclave."""
    background_cpu_seconds: float = 0
    """The added CPU time of threads that no request waits for, which is not in the slowdown."""
    peak_ocalls_per_operation: float
    """The OCALLs for each operation at the enclave's peak, where polls return more at once than in
    the recording."""
    latency: Latency | None = None
    """The latency under the recorded clients, or at `--rate`."""
    native_latency_curve: list[LoadPoint] = Field(default_factory=list)
    """The native latency from 10% to 90% of the peak. It comes from shorter simulations, so it is
    rougher."""
    enclave_latency_curve: list[LoadPoint] = Field(default_factory=list)
    """The same curve in the enclave, up to 90% of the peak there."""


class Cost(Part):
    """What the calls of one system call, or on one file, add. Waiting for responders is left
    out."""

    name: str
    """The system call's name, or the file's path."""
    calls: int
    """How many calls the program made."""
    ocalls: int
    """How many OCALLs they become."""
    added_cpu_seconds: float
    """The CPU time that they add."""


class FileCost(Cost):
    """What the calls on one file add."""

    protection: str
    """The kind of mount that the file is priced under."""


class MissRatioPoint(Part):
    """How a memory of one size would serve the program."""

    bytes: int
    """The size of that memory."""
    misses: int
    """The page accesses that it would miss, apart from first uses."""
    miss_ratio: float
    """Their share of the page reuses that the sampler could see."""


class Paging(Part):
    """The same replay under one paging policy. Start-up is left out."""

    policy: str
    """The policy's name."""
    faults: int
    """The times that a thread stopped for a page that it had used before."""
    first_uses: int = 0
    """The times that it stopped for a page that start-up had evicted. No policy changes them."""
    evictions: int
    """The pages that were moved out of the EPC."""
    load_backs: int
    """The pages that were brought back. Those beyond the faults and first uses were read ahead."""
    slowdown: float
    """The slowdown under this policy."""


class Slice(Part):
    """A stretch of the recording, from the end of the one before."""

    end_seconds: float
    """When in the recording it ends."""
    native_cpu_seconds: float
    """The native CPU time within it."""
    added_cpu_seconds: dict[str, float]
    """The CPU time that the enclave adds within it, by cause, without polling."""


class Prediction(Judged):
    """The result of `predict`. With a load, its times and counts cover only the time that the load
    ran."""

    kind: Literal["prediction"] = "prediction"
    basis: Literal["predicted"] = "predicted"
    """Every figure is predicted, and none was measured in an enclave."""
    verdict_basis: Literal["predicted", "native", "emulated", "no-enclave"] = "predicted"
    """If the job was tried, as `--max-slowdown` does, the `basis` of that check."""
    command: list[str]
    """The job's command."""
    platform: str
    """The platform that it is for."""
    runtime: Runtime
    """The runtime that it is for."""
    calling: Calling
    """The calling mode that it is for."""
    operations: int | None
    """How many operations the load counted, if it did."""
    native: Native
    """The run as it was recorded."""
    enclave: Enclave
    """The run as it is predicted in the enclave or the confidential VM."""
    startup: list[StartupCost] = Field(default_factory=list)
    """What comes before the program, such as a guest's boot."""
    slowdown: Slowdown
    """The answer, with its range."""
    rerun: Slowdown | None = None
    """Where the estimate may land if the job is recorded again. The slowdown's range holds it."""
    replayed: Replayed
    """The two times whose ratio is the slowdown."""
    server: Server | None
    """The throughput and latency of a server. It is null for a batch job."""
    counts: Counts
    """The system calls, exits and faults."""
    added_cpu_seconds: dict[str, float]
    """The CPU time that is added, by cause. It sums to the enclave's CPU time less the native. A
    cause is negative where the runtime saves time, as when it serves calls inside or a server polls
    less."""
    sizing: Sizing
    """The memory and threads that the program needs."""
    findings: list[Finding]
    """What will break or slow the program, the most urgent first."""
    warnings: list[str]
    """Reasons to doubt this prediction in particular."""
    left_out: list[str]
    """What the model does not know, or only allows for in the range."""
    store_bypass_measured: bool
    """Whether `--ssbd` measured the cost of disabling store bypass."""
    syscalls: list[Cost]
    """What each system call adds, the costliest first."""
    files: list[FileCost]
    """What the 50 costliest files add, in order."""
    miss_ratio_curve: list[MissRatioPoint]
    """How much the program would page with each size of memory."""
    timeline: list[Slice]
    """The cost over time, in up to 48 stretches."""
    paging: list[Paging] = Field(default_factory=list)
    """The outcome under each policy that `--paging` named."""
    functions: list[Function] = Field(default_factory=list)
    """Up to 100 functions that add the most time, in order."""
    stacks: Stacks | None = None
    """The added time by call stack. It is null if the profile has no stacks."""

    @property
    def headline_startup_seconds(self) -> float:
        """Building an enclave and loading the program, or all that a guest adds before it runs."""
        before = [] if self.settings.technology.has_enclave else self.startup
        return self.enclave.startup_seconds + sum(cost.seconds for cost in before)
