"""Port or shim: an enclave around the sensitive part, against one around the whole program."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part
from enclavelab.results.prediction import Slowdown
from enclavelab.results.stacks import Place

Side = Literal["port", "shim"]
Origin = Literal["given", "recorded", "assumed"]


class Partition(Part):
    """What goes inside the port's enclave."""

    bytes: int
    share: float
    """Of the native CPU time."""
    ecall_rate: float
    """Calls for each second of the native run."""
    syscall_share: float
    """Of the program's syscalls, which become OCALLs."""
    symbols: list[str]
    origins: dict[str, Origin]
    """Of `bytes`, `share` and `ecall_rate`."""


class Flip(Part):
    """Where the two estimates are equal. With fewer ECALLs the port is the faster."""

    rate: float
    """ECALLs for each second of ported run time; for a server, at its peak."""
    native_rate: float
    """The same calls for each second of the native run, as `--ecall-rate` counts them."""
    native_low: float
    native_high: float
    """Between these two native rates the ranges overlap, and it is too close to call."""


class PortPoint(Part):
    native_rate: float
    """ECALLs for each second of the native run."""
    slowdown: Slowdown


class Condition(Part):
    id: Literal["fits-cache", "mostly-outside", "few-ecalls"]
    holds: bool
    evidence: str


class PortOrShim(Part):
    basis: Literal["predicted"] = "predicted"
    platform: str
    sensitive: Partition
    shim: Slowdown
    port: Slowdown
    verdict: Side | Literal["too close to call"]
    """Too close to call where the two ranges overlap."""
    leader: Side | None
    """The side that is ahead with the costs of both at their low end, estimate and high end."""
    ported_ecall_rate: float
    """The port's ECALLs for each second of its own run time, to set beside `flip.rate`."""
    flip: Flip | None
    """None if the shim is as fast even as a port that makes no ECALL."""
    port_added_cpu_seconds: dict[str, float]
    """By cause, with `ecalls` as one more."""
    ocall_places: list[Place] = Field(default_factory=list)
    """The lines that would make the most OCALLs: in the `symbols`, or else if they were inside."""
    conditions: list[Condition]
    assumed: list[str]
    warnings: list[str]
    left_out: list[str]
    curve: list[PortPoint] = Field(default_factory=list)
    """The port at rates on both sides of its own and of the flip."""
