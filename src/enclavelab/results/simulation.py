"""The document that `simulate` writes. Nothing in it varies between runs on one machine."""

from typing import Any, Literal

from pydantic import Field

from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Claim
from enclavelab.results.document import Document, Part


class Misses(Part):
    """Of the L1 caches of all cores and engines, unless the name says otherwise."""

    cold: int
    capacity: int
    """The cache or the set had no room."""
    sharing: int
    """Another cache's write took the line away."""
    upgrade: int
    """A write found the line shared."""
    inclusion: int
    """The L2 evicted the line."""
    l1i: int
    l1d: int
    """With `l1i`, the sum of the five kinds."""
    l2: int


class Mesh(Part):
    """A load is the share of the time that a link was busy."""

    packets: int
    hops: int
    mean_link_load: float
    busiest_link_load: float


class Dram(Part):
    """A load is the share of the bandwidth that was used."""

    bytes: int
    load: float
    busiest_controller_load: float


class Area(Part):
    engines: int
    logic_elements: int
    """On an FPGA, for in-order engines that each have two direct-mapped 1 KB caches."""
    left_out: list[str]
    """The settings in which these engines differ from that, and which the figure ignores."""


class Result(Part):
    workload: str
    boundary: str
    design: str
    workers: int
    throughput: float
    """`unit` a second, over `worker_seconds` rather than `seconds`."""
    unit: str
    """Requests; for a profile, its load's operations, or else runs of the program."""
    breakdown: dict[str, float]
    """The seconds of an average worker, by cause. They sum to `worker_seconds`."""
    worker_seconds: float
    lock_wait_seconds: float
    """The part of the breakdown's `work` that is spent waiting for locks."""
    seconds: float
    """Until the last worker ended."""
    requests: int
    calls: int
    crossings: int
    """The calls that exited or went to a responder."""
    context_switches: int
    instructions: int
    workers_asked: int
    """More than `workers` where sse-software needed cores for its responders."""
    cluster: int | None
    """In sse-software, the workers of each responder."""
    point: dict[str, bool | int | float]
    """The swept settings."""
    accesses: int
    """Cache lines fetched, read or written."""
    misses: Misses
    mesh: Mesh
    dram: Dram
    area: Area | None
    memory: dict[str, Any]
    """Every counter of the memory system. Times are in picoseconds."""


class Sweep(Part):
    title: str
    results: list[Result]


class Agreement(PaperComparison):
    errors: dict[str, float]
    """By figure: ours over the published one, less one. The spreads, in percent, have none."""
    fitted: list[str]
    judged: list[str]
    """The figures for EX-L, SSE-ONCPU and SSE-OFFCPU."""
    mean_error: float
    """The mean size of their errors."""
    thin_mean_error: float | None = None
    """The same with thin syscalls, whose size is fitted to the paper."""


class Simulation(Document):
    kind: Literal["simulation"] = "simulation"
    basis: Literal["simulated"] = "simulated"
    seed: int
    chip: dict[str, Any]
    """As resolved, in the shape of a chip file. A result's `point` overrides it."""
    workloads: dict[str, Any]
    changed: dict[str, bool | int | float]
    """The settings that differ from the paper's."""
    platform: str | None
    """Where the cost of a transition came from, if not from the chip. `settings` are its own."""
    profile: str | None = None
    results: list[Result]
    sweeps: list[Sweep] = Field(default_factory=list)
    paper: Agreement | None = None
    claims: list[Claim] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
