"""What a server needs to meet a rate, a p99 or both. Every figure is predicted."""

from enclavelab.platforms import Calling
from enclavelab.results.document import Part


class Need(Part):
    """Replicas that share the load evenly. Cores and bytes are for all of them together."""

    rate: float
    """The one asked for. With only a p99, the most that one replica serves within it."""
    p99_seconds: float
    load: float
    """Each replica's rate over its peak."""
    replicas: int
    machines: int
    """Like the target, each with as many replicas as its cores and EPC hold."""
    workers: int
    """In each replica."""
    extrapolated: bool
    cores: int
    enclaves: int
    used_bytes: int
    """The working sets."""
    memory_bytes: int
    """For enclaves, their size, which EPC, RAM and swap must hold. Otherwise the working sets."""
    epc_bytes: int | None
    """What avoids paging."""


class Side(Part):
    need: Need | None
    """None if no number of replicas meets the p99."""
    idle_p99_seconds: float
    """Of a replica that is nearly idle, which more replicas cannot improve on."""


class Capacity(Part):
    rate: float | None
    p99_seconds: float | None
    """These two are what was asked for."""
    calling: Calling
    edmm: bool
    most_load: float
    """No replica is planned to run above this share of its peak."""
    native: Side
    enclave: Side
    high: Side
    """In the enclave, at the high end of the latency's range: the one to order machines by."""
    notes: list[str]
