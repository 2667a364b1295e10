"""What the simulator returns. `crates/replay` defines and documents the fields."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, PlainValidator


@dataclass(slots=True)
class Line:
    calls: int
    ocalls: int
    added_ns: float
    unsupported: int


@dataclass(frozen=True)
class FileLines:
    """A line for each file that was used. They are packed, since most replays' are never read."""

    columns: Sequence[Sequence[Any]]
    """The files' indices, and then each field of a line."""

    @classmethod
    def packed(cls, columns: Sequence[str]) -> "FileLines":
        indices, calls, ocalls, added_ns, unsupported = columns
        times = array("d", map(float, added_ns.split()))
        return cls((_whole(indices), _whole(calls), _whole(ocalls), times, _whole(unsupported)))

    def items(self) -> Iterator[tuple[int, Line]]:
        """By the index as text, which is the order in which results list files of equal cost."""
        indices, calls, ocalls, added_ns, unsupported = self.columns
        for at in sorted(range(len(indices)), key=lambda at: str(indices[at])):
            yield indices[at], Line(calls[at], ocalls[at], added_ns[at], unsupported[at])

    def values(self) -> Iterator[Line]:
        return (line for _, line in self.items())


def _whole(text: str) -> Sequence[int]:
    """Whole numbers, in the narrowest array that holds them."""
    numbers = array("Q", map(int, text.split()))
    most = max(numbers, default=0)
    return array("B" if most < 1 << 8 else "I" if most < 1 << 32 else "Q", numbers)


class MissesAtSize(BaseModel):
    bytes: int
    misses: float


class BillSoFar(BaseModel):
    end_ns: int
    native_ns: float
    added: dict[str, float]


class EpcPages(BaseModel):
    allocations: float = 0
    evictions: float = 0
    load_backs: float = 0


class ModelledTlb(BaseModel):
    flushes: float = 0
    misses: float = 0


class Bill(BaseModel):
    native_ns: float
    added: dict[str, float]
    startup_ns: float
    startup_ocalls: int = 0
    enclave_bytes: int
    ocalls: int
    exits: int
    epc_faults: float
    read_aheads: float
    pages: EpcPages = EpcPages()
    startup_pages: EpcPages = EpcPages()
    tlb: ModelledTlb = ModelledTlb()
    user_ns: float = 0
    by_syscall: dict[int, Line]
    by_file: Annotated[FileLines, PlainValidator(FileLines.packed)]
    clock: Line
    page_reuses: float
    curve: list[MissesAtSize]
    timeline: list[BillSoFar]


class SchedulingCosts(BaseModel):
    polling_ns: float = 0
    exits: float = 0
    exit_ns: float = 0
    lock_wait_ns: float = 0
    lock_spin_ns: float = 0
    engine_wait_ns: float = 0
    switch_ns: float = 0
    halts: float = 0
    cross_wakes: float = 0
    timers: float = 0
    notifications: float = 0
    wake_up_ns: float = 0
    cross_wake_ns: float = 0
    timer_ns: float = 0
    notification_ns: float = 0
    wake_delay_ns: float = 0

    @property
    def guest_ns(self) -> dict[str, float]:
        """A guest's CPU time, by cause."""
        return {
            "wake_ups": self.wake_up_ns,
            "cross_wakes": self.cross_wake_ns,
            "timers": self.timer_ns,
            "notifications": self.notification_ns,
        }


class Retimed(BaseModel):
    """What a server's simulated polls, sleeps and speculative reads add to the recorded ones."""

    peak_ocalls: float = 0
    exit_ns: float = 0
    other_ns: float = 0


class Team(BaseModel):
    threads: int
    own_ns: float
    host_ns: float
    calls: float
    library_os_lock_ns: float
    paging_lock_ns: float
    engine_ns: float = 0
    meetings: float = 0
    """How often one of a guest's threads wakes all of the others from a halt."""


class Steadiness(BaseModel):
    warm_up_requests: int = 0
    unsettled: bool = False
    spread: float = 0


class Window(BaseModel):
    requests: int
    connections: int
    design: Literal["event-loop", "thread-per-connection", "thread-pool"] | None
    serving_threads: int
    helper_threads: int
    background_threads: int
    background_ns: float = 0
    serving_processes: int = 0
    busiest_share: float
    steadiness: Steadiness = Steadiness()
