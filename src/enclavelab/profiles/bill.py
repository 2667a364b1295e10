"""What the simulator returns. `crates/replay` defines and documents the fields."""

from typing import Literal

from pydantic import BaseModel


class Line(BaseModel):
    calls: int
    ocalls: int
    added_ns: float
    unsupported: int


class MissesAtSize(BaseModel):
    bytes: int
    misses: float


class BillSoFar(BaseModel):
    end_ns: int
    native_ns: float
    added: dict[str, float]


class Bill(BaseModel):
    native_ns: float
    added: dict[str, float]
    startup_ns: float
    enclave_bytes: int
    ocalls: int
    exits: int
    epc_faults: float
    by_syscall: dict[int, Line]
    by_file: dict[int, Line]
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
    switch_ns: float = 0


class Team(BaseModel):
    threads: int
    own_ns: float
    host_ns: float
    calls: float
    library_os_lock_ns: float
    paging_lock_ns: float


class Window(BaseModel):
    requests: int
    connections: int
    design: Literal["event-loop", "thread-per-connection", "thread-pool"] | None
    serving_threads: int
    helper_threads: int
    background_threads: int
    busiest_share: float
