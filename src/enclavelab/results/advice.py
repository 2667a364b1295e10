"""The document that `advise` writes. Every figure in it is predicted."""

from typing import Literal

from pydantic import Field

from enclavelab.platforms import Calling, Runtime
from enclavelab.results.alternatives import Alternative
from enclavelab.results.capacity import Capacity
from enclavelab.results.document import Part
from enclavelab.results.finding import Finding
from enclavelab.results.porting import PortOrShim
from enclavelab.results.prediction import Prediction, Slowdown
from enclavelab.results.verdict import Judged

Bound = Literal["call", "compute", "memory", "paging", "wake-up"]
Scaling = Literal["recorded", "extrapolated", "hypothetical", "fixed"]


class ThreadsPoint(Part):
    """The throughput with one number of threads."""

    threads: int
    """The number of threads."""
    throughput: float
    """A server's peak, in operations or requests a second. For a batch job, runs a second."""
    extrapolated: bool
    """Whether the figure goes beyond the threads that were recorded."""
    responders: int | None = None
    """The responders that it has, in a mode that has them."""


class Curve(Part):
    """Throughput against the number of threads, in one calling mode."""

    calling: Calling | None
    """The calling mode. Null stands for no enclave."""
    available: bool
    """Whether the runtime really has this mode."""
    points: list[ThreadsPoint]
    """A point for each number of threads."""


class LeadChange(Part):
    """Where one calling mode overtakes another."""

    threads: int
    """The number of threads from which `ahead` is the faster."""
    ahead: Calling
    """The mode that is faster from there on."""
    behind: Calling
    """The mode that is faster with fewer threads."""
    extrapolated: bool
    """Whether that goes beyond the threads that were recorded."""


class Share(Part):
    """A choice's speed divided by the best's, at the same constants. A batch job counts its
    start-up."""

    estimate: float
    """The most likely value."""
    low: float
    """The low end of its range."""
    high: float
    """The high end of its range."""


class Choice(Part):
    """One way to run the job."""

    calling: Calling
    """Its calling mode."""
    threads: int
    """Its number of threads."""
    responders: int | None
    """The responders for each process. It is null in a mode that has no such setting."""
    edmm: bool
    """Whether it uses EDMM."""
    extrapolated: bool
    """Whether its figures go beyond the threads that were recorded."""
    secure: bool
    """Whether it gives up no protection."""
    throughput: float | None
    """A server's peak, or a batch job's runs a second. It is null if the program cannot run."""
    startup_seconds: float
    """The time that the enclave adds before the program runs."""
    enclaves: int = 1
    """The enclaves that are alive at once: one for each process, and none in a VM."""
    enclave_bytes: int | None = None
    """The size to give each enclave. It is null with EDMM."""
    thread_slots: int | None = None
    """The slots for threads to give each enclave, if it needs a number."""
    memory_bytes: int = 0
    """What all the enclaves need of EPC, RAM and swap together."""
    slowdown: Slowdown
    """The slowdown against a native run with as many threads."""
    share_of_best: Share
    """How close it comes to the best choice."""
    too_close_to_call: bool
    """Whether it may be as fast as the best, though it is not the best."""
    options: list[str]
    """The words that give these settings to `predict` and `run`."""
    manifest: dict[str, int | bool | str]
    """The runtime's keys for these settings, with their values."""
    caveat: str | None
    """What to know before you choose it, if anything."""


class EdmmSide(Part):
    """The job with or without EDMM."""

    edmm: bool
    """Whether it uses EDMM."""
    throughput: float
    """A server's peak, or a batch job's runs a second."""
    startup_seconds: float
    """The time that the enclave adds before the program runs."""


class EpcPoint(Part):
    """The job with one size of EPC."""

    bytes: int
    """The size of the EPC."""
    slowdown: float
    """The slowdown with it."""
    epc_faults: int
    """The EPC faults with it."""


class PlatformPoint(Part):
    """The job on another platform, with as many cores as the target has."""

    platform: str
    """The platform's name."""
    runtime: Runtime
    """The runtime that is priced there."""
    calling: Calling
    """The calling mode that is priced there."""
    slowdown: float
    """The slowdown there."""
    startup_seconds: float
    """The start-up time there."""


class Advice(Judged):
    """The result of `advise`."""

    kind: Literal["advice"] = "advice"
    basis: Literal["predicted"] = "predicted"
    """Every figure is predicted, and none was measured in an enclave."""
    alternatives: list[Alternative] = Field(default_factory=list)
    """The job on each technology and runtime. The other keys are for the target alone."""
    rate: float | None = None
    """The operations a second that `--rate` asked for."""
    p99_seconds: float | None = None
    """The latency that `--p99` asked for."""
    prediction: Prediction
    """The job as it was recorded, under the settings given, with its clients on another machine."""
    findings: list[Finding]
    """What will break or slow the program."""
    bound: Bound
    """The kind of cost that limits the job most."""
    bound_share: float
    """The share of the enclave's CPU time that goes on that cost."""
    load_threads: int
    """The client threads that share the target's cores, from `--load-threads`."""
    recorded_threads: int
    """The number of threads that did the work in the recording."""
    scaling: Scaling
    """Where the figures for other numbers of threads come from. A `hypothetical` number is never
    chosen."""
    threads_parameter: str | None
    """The job's parameter that sets its number of threads, if it has one."""
    workers: Literal["thread", "process"] = "thread"
    """What every number of threads in this result counts."""
    best: Choice
    """The fastest choice."""
    best_secure: Choice
    """The fastest choice that gives up no protection."""
    choices: list[Choice]
    """Each mode at its best, and the job as it is. The best comes first, then the best secure one,
    and then the rest by speed."""
    too_close_to_call: bool
    """Whether another calling mode may be as fast as the best."""
    curves: list[Curve]
    """Throughput against threads, for each mode. A program that cannot run has only the native
    curve."""
    crossovers: list[LeadChange]
    """Where one mode overtakes another."""
    edmm: list[EdmmSide]
    """The job without and with EDMM, with ordinary exits. It is empty if there is no choice."""
    epc: list[EpcPoint]
    """The slowdown with each size of EPC."""
    platforms: list[PlatformPoint]
    """The slowdown on each platform."""
    port_or_shim: PortOrShim | None = None
    """Whether to port only the sensitive part, if you described that part."""
    capacity: Capacity | None = None
    """What the server needs, if you gave a rate or a p99 and the program can run."""
    warnings: list[str] = Field(default_factory=list)
    """Reasons to doubt the advice, beyond those of the prediction."""
    notes: list[str]
    """Remarks on how the choices were made."""
