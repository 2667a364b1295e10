"""How to start a job's target, beyond what the job itself says, and what one run of it did."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from enclavelab.jobs.loads.custom import Metric
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.processes.counters import Counters, Event
from enclavelab.processes.process import Process

Output = Literal["inherit", "stderr", "capture"]

Progress = Callable[..., None]
"""Told what is going on, or None while the target has the terminal. Long work adds the fraction
done."""


def no_progress(message: str | None, fraction: float | None = None) -> None:
    """The progress callback that shows nothing."""


@dataclass(frozen=True)
class LoadUsage:
    """Both times are on the target's clock of `time.monotonic_ns()`."""

    started_ns: int
    exited_ns: int
    cpu_seconds: float
    threads: int


class LoadClient(Protocol):
    """A load or a preparing step that is ready to run, here or on another machine."""

    def run(self) -> None: ...

    def finish(self, metrics: Mapping[str, Metric]) -> LoadMetrics: ...

    def usage(self) -> LoadUsage: ...


@dataclass(frozen=True)
class Launch:
    """How to start and watch a job: its processors, its output, and what runs in its place."""

    prefix: Sequence[str] = ()
    """A command to run in the target's place, with the target's arguments after its own.
    It is the host's, and must be static to work in an image."""
    pass_fds: Collection[int] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    ssbd: bool = False
    """Run the target with speculative store bypass disabled, as an enclave does."""
    target_cpus: Collection[int] | None = None
    load_cpus: Collection[int] | None = None
    output: Output = "inherit"
    """Where a batch target's standard output goes. A server's output is always captured."""
    abort: Callable[[], Exception | None] | None = None
    """Polled while the job runs. An exception that it returns stops the job, and is raised."""
    events: Mapping[str, Event] | None = None
    """What to count with perf_event; by default, the processor's hardware counters."""
    watch_counters: Callable[[Mapping[str, int]], None] | None = None
    """Told the counts since the target started, again and again while the job runs."""
    command: Sequence[str] | None = None
    """Runs instead of the target's command, for a runtime that is told that in its own way."""
    cwd: Path | None = None
    unset: Collection[str] = ()
    """Variables to leave out of the target's environment."""
    sift_errors: Callable[[str], bool] | None = None
    """Given each line of the target's standard error, and says whether to pass it on."""
    watch_output: Callable[[bytes], None] | None = None
    """Given all of the target's standard output, piece by piece, if that is captured."""
    watch_process: Callable[[Process], None] | None = None
    """Given the target just before it starts."""
    load_elsewhere: Callable[..., AbstractContextManager[LoadClient]] | None = None
    """Stands in for `client.open_client`, to run the load on another machine."""
    on_copy: bool = False
    """Throw away whatever the target and its load write. It is for a run that nobody asked for."""
    offline: bool = False
    """They get a network of their own, which has only a loopback."""
    outside_image: bool = False
    """`command` is a runtime on the host, which finds the files of the job's image by itself."""
    startup_allowance: float = 0
    """Seconds that a runtime may take to start, on top of the job's own time limits."""
    perf_maps: str = ""
    """A folder to make for the perf maps that a target leaves in the /tmp of an image or a copy."""

    def poll(self, counters: Counters) -> None:
        """What the runner does each time that it looks at a running target."""
        if self.watch_counters:
            self.watch_counters(counters.totals())
        self.raise_if_aborted()

    def raise_if_aborted(self) -> None:
        if self.abort and (error := self.abort()):
            raise error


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
    crowding: float | None = None
    """Of the processor time that the job and its load left, the share that other jobs took."""
    output: str = ""
    """The end of the target's output, if it was captured."""
    warnings: tuple[str, ...] = ()
    """Reasons to doubt these figures, in words for the user."""
    raw_output: str = ""
    """At least the last 16 KiB of a batch target's captured output, with no line cut short."""

    @property
    def seconds(self) -> float:
        return (self.window_end_ns - self.window_start_ns) / 1e9
