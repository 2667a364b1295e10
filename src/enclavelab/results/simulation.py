"""The document that `simulate` writes. Nothing in it varies between runs on one machine."""

from typing import Any, Literal

from pydantic import Field

from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Claim
from enclavelab.results.document import Document, Part


class Misses(Part):
    """Cache misses. The five kinds are those of the L1 caches of all cores and engines."""

    cold: int
    """The cache had never held the line."""
    capacity: int
    """The cache or the set had no room."""
    sharing: int
    """Another cache's write took the line away."""
    upgrade: int
    """A write found the line shared."""
    inclusion: int
    """The L2 evicted the line."""
    l1i: int
    """The misses of the instruction caches."""
    l1d: int
    """The misses of the data caches. With `l1i`, they make the sum of the five kinds."""
    l2: int
    """The misses of the L2 cache."""


class Mesh(Part):
    """The traffic between tiles. A load is the share of the time that a link was busy."""

    packets: int
    """The packets that were sent."""
    hops: int
    """The links that they crossed in all."""
    mean_link_load: float
    """The load of an average link."""
    busiest_link_load: float
    """The load of the busiest link."""


class Dram(Part):
    """The traffic to memory. A load is the share of the bandwidth that was used."""

    bytes: int
    """The data that was moved."""
    load: float
    """The load of all controllers together."""
    busiest_controller_load: float
    """The load of the busiest controller."""


class Area(Part):
    """The room that the engines take."""

    engines: int
    """The number of engines."""
    logic_elements: int
    """Their size on an FPGA, as in-order engines that each have two direct-mapped 1 KB caches."""
    left_out: list[str]
    """The settings in which these engines differ from that, and which the figure ignores."""


class Result(Part):
    """One simulated case."""

    workload: str
    """The workload's name."""
    boundary: str
    """Which calls leave the enclave: `sgx` or `sev`."""
    design: str
    """The design's name."""
    workers: int
    """The number of workers that ran."""
    throughput: float
    """How many of `unit` it does a second, counted over `worker_seconds`."""
    unit: str
    """What the throughput counts: requests, a profile's operations, or runs of the program."""
    breakdown: dict[str, float]
    """The seconds of an average worker, by cause. They sum to `worker_seconds`."""
    worker_seconds: float
    """The mean time of a worker that had requests."""
    lock_wait_seconds: float
    """The part of the breakdown's `work` that is spent waiting for locks."""
    seconds: float
    """The time until the last worker ended."""
    requests: int
    """The requests that were served."""
    calls: int
    """The system calls that were made."""
    crossings: int
    """The calls that exited or went to a responder."""
    context_switches: int
    """The times that a core switched between threads."""
    instructions: int
    """The instructions that were run."""
    workers_asked: int
    """The workers that were asked for. It is more than `workers` if `sse-software` needed cores for
    its responders."""
    cluster: int | None
    """In sse-software, the workers of each responder."""
    point: dict[str, bool | int | float]
    """The values of the settings that were swept."""
    accesses: int
    """The cache lines that were fetched, read or written."""
    misses: Misses
    """The cache misses."""
    mesh: Mesh
    """The traffic between tiles."""
    dram: Dram
    """The traffic to memory."""
    area: Area | None
    """The room that the engines take, in a design that has them."""
    memory: dict[str, Any]
    """Every counter of the memory system. Times are in picoseconds."""


class Sweep(Part):
    """One of the paper's sweeps of a setting."""

    title: str
    """What is swept."""
    results: list[Result]
    """A case for each point."""


class Agreement(PaperComparison):
    """How closely the simulator agrees with the paper."""

    errors: dict[str, float]
    """For each figure, ours divided by the published one, less 1. Figures that are spreads have
    none."""
    fitted: list[str]
    """The figures that a setting was fitted to."""
    judged: list[str]
    """The figures that the mean error is taken over: those of EX-L, SSE-ONCPU and SSE-OFFCPU."""
    mean_error: float
    """The mean size of the errors of the judged figures."""
    thin_mean_error: float | None = None
    """That mean with thin system calls, whose size is fitted to the paper."""


class Simulation(Document):
    """The result of `simulate`."""

    kind: Literal["simulation"] = "simulation"
    basis: Literal["simulated"] = "simulated"
    """Every figure is simulated."""
    seed: int
    """The seed of the workload's random choices."""
    chip: dict[str, Any]
    """Every setting of the chip, in the shape of a chip file. A result's `point` overrides it."""
    workloads: dict[str, Any]
    """Every setting of the workloads."""
    changed: dict[str, bool | int | float]
    """The settings that differ from the paper's."""
    platform: str | None
    """The platform that gave the cost of a transition, if the chip did not. `settings` are then its
    own."""
    profile: str | None = None
    """The profile that was the workload, if one was."""
    results: list[Result]
    """A case for each workload, design, number of workers and point of a sweep."""
    sweeps: list[Sweep] = Field(default_factory=list)
    """With `--paper`, the paper's sweeps."""
    paper: Agreement | None = None
    """With `--paper`, the paper's figures beside ours."""
    claims: list[Claim] = Field(default_factory=list)
    """With `--paper`, the paper's claims with our verdicts."""
    notes: list[str] = Field(default_factory=list)
    """Reasons to doubt the figures, and other remarks."""
