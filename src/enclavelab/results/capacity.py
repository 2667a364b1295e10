"""What a server needs to meet a rate, a p99 or both. Every figure is predicted."""

from pydantic import Field

from enclavelab.platforms import Calling
from enclavelab.results.document import Part


class Need(Part):
    """Replicas of a server that share the load evenly. Cores and bytes are for all of them
    together."""

    rate: float
    """The rate that was asked for. With only a p99, it is the most that one replica serves within
    that."""
    p99_seconds: float
    """The predicted p99 latency at that rate."""
    load: float
    """Each replica's rate as a share of its peak."""
    replicas: int
    """How many copies of the server to run."""
    machines: int
    """How many machines like the target, each with as many replicas as its cores and EPC hold."""
    workers: int
    """The threads or processes that serve in each replica."""
    extrapolated: bool
    """Whether that goes beyond the workers that were recorded."""
    cores: int
    """The cores that they need."""
    enclaves: int
    """The enclaves that they make."""
    used_bytes: int
    """The memory that they really use."""
    memory_bytes: int
    """The size of their enclaves, which EPC, RAM and swap must hold. With EDMM, it is the part of
    that size which is added. Without enclaves, it is the memory that they use."""
    epc_bytes: int | None
    """The EPC with which they do not page."""


class Side(Part):
    """What meets the goal, natively or in the enclave."""

    need: Need | None
    """The replicas and machines. It is null if no number of replicas meets the p99."""
    idle_p99_seconds: float
    """The p99 of a replica that is nearly idle, which more replicas cannot improve on."""


class Capacity(Part):
    """What a server needs to meet a rate, a p99 or both."""

    rate: float | None
    """The operations a second that were asked for."""
    p99_seconds: float | None
    """The latency that was asked for."""
    calling: Calling
    """The calling mode that is planned with."""
    edmm: bool
    """Whether EDMM is planned with. It is, if `configure` would turn it on."""
    options: list[str] = Field(default_factory=list)
    """The words that give `configure` the planned settings, beside those that were given."""
    manifest: dict[str, int | bool | str] = Field(default_factory=dict)
    """The runtime's keys that the plan to order by assumes, with their values."""
    most_load: float
    """No replica is planned to run above this share of its peak."""
    native: Side
    """What it needs without an enclave."""
    enclave: Side
    """What it needs in the enclave, by the estimate."""
    high: Side
    """What it needs in the enclave at the high end of the latency's range. Order machines by this
    one."""
    notes: list[str]
    """Remarks on how the plan was made."""

    @property
    def to_order(self) -> Need | None:
        """That of the high end, or else the estimate's."""
        return self.high.need or self.enclave.need
