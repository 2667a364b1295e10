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
    """The working set of the sensitive part."""
    share: float
    """Its share of the native CPU time."""
    ecall_rate: float
    """The calls into it for each second of the native run."""
    syscall_share: float
    """Its share of the program's system calls, which become OCALLs."""
    symbols: list[str]
    """The functions that `--ecall` named."""
    origins: dict[str, Origin]
    """Where each of `bytes`, `share` and `ecall_rate` came from."""


class Flip(Part):
    """Where the two estimates are equal. With fewer ECALLs the port is the faster."""

    rate: float
    """The ECALLs for each second of the port's run time, or for a server at its peak."""
    native_rate: float
    """The same calls for each second of the native run, as `--ecall-rate` counts them."""
    native_low: float
    """The native rate from which the two ranges overlap, so that it is too close to call."""
    native_high: float
    """The native rate up to which they overlap."""


class PortPoint(Part):
    """The port's slowdown at one rate of ECALLs."""

    native_rate: float
    """ECALLs for each second of the native run."""
    slowdown: Slowdown
    """The port's slowdown at that rate."""


class Condition(Part):
    """One of the conditions under which a port pays."""

    id: Literal["fits-cache", "mostly-outside", "few-ecalls"]
    """Which condition it is."""
    holds: bool
    """Whether it holds for this program."""
    evidence: str
    """The figures that show that."""


class PortOrShim(Part):
    """An enclave around only the sensitive part (a port), against one around the whole program (a
    shim)."""

    basis: Literal["predicted"] = "predicted"
    """Every figure is predicted."""
    platform: str
    """The platform that both are priced on."""
    sensitive: Partition
    """The part that the port protects."""
    shim: Slowdown
    """The slowdown of the whole program in an enclave."""
    port: Slowdown
    """The slowdown of the port."""
    verdict: Side | Literal["too close to call"]
    """Which is faster. It is too close to call if the two ranges overlap."""
    leader: Side | None
    """The side that is ahead at the low end of the costs, at their estimate and at their high end,
    if one is."""
    ported_ecall_rate: float
    """The port's ECALLs for each second of its own run time, to set beside `flip.rate`."""
    flip: Flip | None
    """The rate at which the answer changes. It is null if the shim is as fast even as a port that
    makes no ECALL."""
    port_added_cpu_seconds: dict[str, float]
    """The CPU time that the port adds, by cause, with `ecalls` as one more."""
    ocall_places: list[Place] = Field(default_factory=list)
    """The lines that would make the most OCALLs. They are within the named functions, if any were
    named."""
    conditions: list[Condition]
    """The conditions under which a port pays."""
    assumed: list[str]
    """What was assumed, since it was neither given nor recorded."""
    warnings: list[str]
    """Reasons to doubt the answer."""
    left_out: list[str]
    """What the comparison does not cover."""
    curve: list[PortPoint] = Field(default_factory=list)
    """The port at rates on both sides of its own and of the flip."""
