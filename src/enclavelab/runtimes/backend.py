"""What every backend provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from enclavelab.jobs import Job, Launch, Progress
from enclavelab.jobs.fields import Value
from enclavelab.platforms import Settings
from enclavelab.results import Basis
from enclavelab.runtimes.processors import target_processors


@dataclass(frozen=True)
class Options:
    """How to run, as opposed to what things cost. A backend ignores what it has no use for."""

    launch: Launch = field(default_factory=Launch)
    """Where the target and the load run, and where output goes. The backend adds to it."""
    ssbd: bool = False
    """Really disable store bypass where an enclave is only imitated."""
    wait_startup: bool = False
    """Wait out a start-up that is only computed."""
    manifest: Path | None = None
    """The user's own configuration for a real runtime, in place of one made from a recording."""
    configuration: Mapping[str, Value] = field(default_factory=dict)
    """Keys to set on top of that, by the runtime's own names, such as 'sgx.max_threads'."""
    defines: Mapping[str, str] = field(default_factory=dict)
    """The variables of a manifest that is a template."""
    job_data: bool = False
    """Where it can, `manifest` gets the job's data and variables, and not those made for it."""
    ported: bool = False
    """The target is a ported workload, of which only the kernel is inside the enclave."""
    rehearsal: Job | None = None
    """The job with other values of its parameters, whose recording serves for this one too."""


@dataclass(frozen=True)
class Totals:
    """What a backend has seen since the target started. What it cannot see is left out."""

    counts: Mapping[str, int] = field(default_factory=dict)
    added_cpu_seconds: Mapping[str, float] = field(default_factory=dict)
    startup_seconds: float | None = None
    startup_elapsed_seconds: float = 0
    """The part of the start-up that passed between the target's launch and its own first step."""
    enclave_bytes: int | None = None
    peak_mapped_bytes: int | None = None
    peak_workers: int | None = None
    peak_responders: int | None = None
    """Both are the most in any one process."""
    warnings: tuple[str, ...] = ()
    startup_cpu_seconds: float = 0
    """The CPU time of the start-up that passed."""
    event_seconds: Mapping[str, float] = field(default_factory=dict)
    """The time that the kernel spent on some of the counts, by the same names."""
    may_fork: bool = True
    """False if the target is known to have no children, whose CPU time could go uncounted."""

    def since(self, earlier: "Totals") -> Self:
        """With the counts and the added time of a window. Peaks and start-up stay as they are."""
        window: dict[str, Any] = {}
        for sums in ("counts", "added_cpu_seconds", "event_seconds"):
            now, then = getattr(self, sums), getattr(earlier, sums)
            window[sums] = {name: total - then.get(name, 0) for name, total in now.items()}
        window["counts"] |= {n: c for n, c in self.counts.items() if n.startswith("startup_")}
        return replace(self, **window)


@dataclass(frozen=True)
class Session:
    """One run of one target."""

    launch: Launch
    """Give it to `run_job` or `serve`."""
    totals: Callable[[], Totals] = Totals
    await_startup: Callable[[], None] = lambda: None
    """To be called once a server is ready, or a batch target is done."""
    paging: Callable[[], Mapping[str, int]] | None = None
    """The EPC's counts so far. Unlike `totals`, reading them never disturbs the target."""
    pages_are_resident: bool = False
    """Whether the enclave's pages show in the target's resident size, as real EPC pages do not."""


class Backend(ABC):
    """Make one with `open_backend`. The constructor refuses settings that it cannot honour."""

    basis: Basis
    """A real runtime's is `hardware` only once it has run, and every run showed an enclave."""
    uses_configuration: ClassVar[bool] = False
    """Whether it reads the options `manifest` and `configuration`."""
    uses_enclave: bool = True
    """False if it neither builds one nor imitates one."""
    runs_any_job: ClassVar[bool] = True
    """False if it takes only the ported forms of the benchmark's workloads."""
    uses_settings: ClassVar[bool] = True
    """Whether any setting but the number of cores changes what it does."""
    settings_read: ClassVar[Collection[str] | None] = None
    """Those that do, if not all."""
    keys_ignored: ClassVar[tuple[str, ...]] = ()
    """How the keys begin that it takes and has no use for."""

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        self.name = name
        self.settings = settings
        """As they apply on this backend."""
        self.options = options
        self.launch = replace(
            options.launch, target_cpus=target_processors(settings, options.launch)
        )

    def build(self, job: Job, progress: Progress) -> None:  # noqa: B027
        """Make whatever `job` needs to run here. It is called once, before anything is timed."""

    @abstractmethod
    def session(self, job: Job) -> AbstractContextManager[Session]:
        """Run the job once inside this block, which turns known failures into their fix."""

    def fixed_environment(self, job: Job) -> Mapping[str, str] | None:
        """The target's environment, once built, if the user's own configuration decides it."""
        return None

    def notes(self) -> list[str]:
        """What the user should know of how the job was run."""
        return []

    def estimated(self) -> list[str]:
        """What this backend's figures only estimate, in words for the user."""
        return []
