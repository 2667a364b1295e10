"""What one run of a job did."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from enclavelab.jobs.loads import LoadMetrics


@dataclass(frozen=True)
class Outcome:
    """For a batch job the window is the target's life; with a load, it is the load's."""

    exit_status: int
    """The batch target's, with -N for signal N. It is 0 for a server that lasted the load."""
    window_start_ns: int
    window_end_ns: int
    """Both ends are on the clock of `time.monotonic_ns()`."""
    cpu_seconds: float
    """User and system time of the target's whole process tree, in the window."""
    peak_resident_bytes: int | None
    """Since the target started. None for one too small and brief to be seen."""
    counters: Mapping[str, int] = field(default_factory=dict)
    """Hardware counters over the window. One that the machine lacks is left out."""
    load: LoadMetrics | None = None
    load_cpu_seconds: float | None = None
    load_threads: int | None = None
    """The most threads seen at once in the load's process tree, idle ones included."""
    output: str = ""
    """The end of the target's output, if it was captured."""
    warnings: tuple[str, ...] = ()
    """Reasons to doubt these figures, in words for the user."""
    raw_output: str = ""
    """At least the last 16 KiB of a batch target's captured output, with no line cut short."""

    @property
    def seconds(self) -> float:
        return (self.window_end_ns - self.window_start_ns) / 1e9
