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
    threads: int
    throughput: float
    """A server's peak, in operations or requests a second. For a batch job, runs a second."""
    extrapolated: bool
    responders: int | None = None


class Curve(Part):
    calling: Calling | None
    """None for no enclave."""
    available: bool
    """The runtime really has this mode."""
    points: list[ThreadsPoint]


class LeadChange(Part):
    """From `threads` on, `ahead` is the faster of two modes. With fewer, `behind` was."""

    threads: int
    ahead: Calling
    behind: Calling
    extrapolated: bool


class Share(Part):
    """A choice's speed over the best's, at the same constants. A batch job counts its start-up."""

    estimate: float
    low: float
    high: float


class Choice(Part):
    calling: Calling
    threads: int
    responders: int | None
    """For each process. None in a mode that has no such setting."""
    edmm: bool
    extrapolated: bool
    secure: bool
    throughput: float | None
    """None for a program that cannot run."""
    startup_seconds: float
    enclaves: int = 1
    """Alive at once: one for each process, and none in a VM."""
    enclave_bytes: int | None = None
    """The size to give each. None with EDMM."""
    thread_slots: int | None = None
    memory_bytes: int = 0
    """Of EPC, RAM and swap, for all the enclaves."""
    slowdown: Slowdown
    """Against a native run with as many threads."""
    share_of_best: Share
    too_close_to_call: bool
    """It is not the best, and may be as fast."""
    options: list[str]
    """The words that give these settings to `predict` and `run`."""
    manifest: dict[str, int | bool | str]
    """The runtime's keys for them."""
    caveat: str | None


class EdmmSide(Part):
    edmm: bool
    throughput: float
    startup_seconds: float


class EpcPoint(Part):
    bytes: int
    slowdown: float
    epc_faults: int


class PlatformPoint(Part):
    """On as many cores as the target has."""

    platform: str
    runtime: Runtime
    calling: Calling
    slowdown: float
    startup_seconds: float


class Advice(Judged):
    kind: Literal["advice"] = "advice"
    basis: Literal["predicted"] = "predicted"
    alternatives: list[Alternative] = Field(default_factory=list)
    """The job on each technology and runtime. All that follows is for the target alone."""
    rate: float | None = None
    p99_seconds: float | None = None
    """These two are what was asked for."""
    prediction: Prediction
    """Of the job as recorded, under the settings given, with its clients elsewhere."""
    findings: list[Finding]
    bound: Bound
    bound_share: float
    """The share of the enclave's CPU time that goes on it."""
    load_threads: int
    recorded_threads: int
    scaling: Scaling
    """Where other thread counts come from. No `hypothetical` one is ever chosen."""
    threads_parameter: str | None
    workers: Literal["thread", "process"] = "thread"
    """What every count of `threads` here counts."""
    best: Choice
    best_secure: Choice
    choices: list[Choice]
    """Each mode at its best, and the job as it is: the best, the best secure, then by speed."""
    too_close_to_call: bool
    """Another calling mode may be as fast as the best."""
    curves: list[Curve]
    """Only the native one, for a program that cannot run."""
    crossovers: list[LeadChange]
    edmm: list[EdmmSide]
    """Without and with, under exits. Empty if there is no choice."""
    epc: list[EpcPoint]
    platforms: list[PlatformPoint]
    port_or_shim: PortOrShim | None = None
    capacity: Capacity | None = None
    """If a rate or a p99 was asked for, and the program can run."""
    warnings: list[str] = Field(default_factory=list)
    """Beyond those of the prediction."""
    notes: list[str]
