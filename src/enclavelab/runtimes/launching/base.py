"""The base of every backend that runs a real runtime.

A server's start-up lasts until its port accepts and its workers have been forked. For a batch job,
the same enclave is first started around a program that ends at once, and the quickest such run is
taken out of the job's times. Loading the program's own libraries stays in those times, and the
job's counts include its start-up. Its timeouts grow by the longest that building could take.

The basis is `hardware` only if the machine has an SGX device and every run showed an enclave,
because a process mapped the device or the runtime said so.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.secrets import masking_errors
from enclavelab.jobs import Job, Launch, Outcome, Progress, run_job
from enclavelab.jobs.launch import no_progress
from enclavelab.platforms import Settings
from enclavelab.processes import kprobes
from enclavelab.processes.copies.copy import in_place
from enclavelab.profiles import Profile
from enclavelab.runtimes.backend import Backend, Options, Session, Totals
from enclavelab.runtimes.launching import evidence
from enclavelab.runtimes.launching.evidence import seconds_to_build, with_this_epc
from enclavelab.runtimes.launching.rehearsal import as_profile_of, rehearse
from enclavelab.runtimes.launching.tools import find_tool
from enclavelab.runtimes.launching.watch import Paging, Watch

_NO_ENCLAVE = "Nothing showed that the runtime built an enclave, so it may have simulated one."
_NO_PROBE = "The runtime's start-up could not be timed by itself, so it is part of the time."
_NO_COUNTERS = "no hardware counters on {}, since they would leave out all that the enclave does"


@dataclass(frozen=True)
class Prepared:
    """How to start a job that has been built."""

    command: Sequence[str]
    """In place of the job's whole command."""
    env: Mapping[str, str] = field(default_factory=dict)
    unset: Sequence[str] = ()
    cwd: Path | None = None
    probe: Sequence[str] | None = None
    """Starts the same enclave and ends at once. Its time is a batch job's start-up.

    It must run none of the user's code, and write none of their files.
    """
    warnings: tuple[str, ...] = ()
    may_fork: bool = True
    enclave_bytes: int = 0
    """What is added as the enclave is built, if that is known."""
    stage: Callable[[], AbstractContextManager[Path | None]] = nullcontext
    """Surrounds each run, for files that it must not share with the next. It may give a `cwd`."""


class RealRuntime(Backend):
    """A subclass fills in the tables and `prepare`, and whichever other hooks it needs."""

    uses_configuration = True
    tools: ClassVar[Sequence[str]] = ()
    """Programs that must be on PATH. `self.paths` says where they are."""
    install: ClassVar[str]
    """One line on how to get them."""
    needs_device: ClassVar[bool] = True
    """False for a runtime that runs without SGX too."""
    takes_images: ClassVar[bool] = False
    """Whether `prepare` finds the program's files through the job's root."""
    failures: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """For each pattern, a cause and its fix. Both may name the pattern's groups, as \\1."""
    banners: ClassVar[Sequence[str]] = ()
    """Patterns for the lines of standard error that are not the target's, and not worth showing."""

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        super().__init__(name, settings, options)
        self.paths = {tool: find_tool(tool, self.install) for tool in self.tools}
        if self.needs_device:
            evidence.require_device(name)
        if self.uses_enclave:
            self.settings = with_this_epc(settings)
        if options.manifest and not options.manifest.is_file():
            raise BadInput(f"There is no file {options.manifest}.", "Correct --manifest.")
        self.basis = "no-enclave"
        self._all_in_enclaves = True
        self._prepared: dict[str, Prepared] = {}
        self._quickest_probe: dict[str, Outcome] = {}
        self._paging_notes: list[str] = []
        self._recorded: dict[str, Profile] = {}

    @abstractmethod
    def prepare(self, job: Job, progress: Progress) -> Prepared:
        """Configure and build, under `cached`. See `options.manifest`, `options.configuration`."""

    def in_enclave(self, log: str) -> bool | None:
        """What the runtime's messages say of a real enclave. True counts only with a device."""
        return None

    def observe(self, watch: Watch) -> Totals:
        """The runtime's own counts since the launch, and warnings. The target may be running."""
        return Totals()

    def counts_inside(self) -> bool:
        """Whether its threads opt in to debugging. If not, the processor's counters stop inside."""
        return False

    def profile(self, job: Job, progress: Progress, offline: bool = False) -> Profile:
        """For a job that comes without a configuration, or `offline` to check one."""
        launch = replace(self.launch, offline=offline)
        if like := self.options.rehearsal:
            profile = as_profile_of(job, like, rehearse(like, launch, progress))
        else:
            profile = rehearse(job, launch, progress)
        self._recorded[_identity(job)] = profile
        return profile

    def build(self, job: Job, progress: Progress) -> None:
        if job.target.image and not self.takes_images:
            raise BadInput(
                f"--on {self.name} does not take a job in a container image.",
                "Install the program on this machine and leave out --image, or use --on emulator.",
            )
        with masking_errors(job.secrets()):
            self._prepared[_identity(job)] = self.prepare(job, progress)

    @contextmanager
    def session(self, job: Job) -> Iterator[Session]:
        if _identity(job) not in self._prepared:
            self.build(job, no_progress)
        prepared, watch = self._prepared[_identity(job)], Watch(self.banners)
        startup, paging = Totals(), Paging(kprobes.EpcProbes())
        allowance = self._startup_allowance(job, prepared)

        def await_startup() -> None:
            nonlocal startup
            if job.target.port is not None:
                startup = Totals(startup_seconds=watch.wait_until_settled(allowance))

        def totals() -> Totals:
            seen = paging.added_to(self.observe(watch))
            doubt = [_NO_ENCLAVE] if self.uses_enclave and not self._was_in_enclave(watch) else []
            return replace(
                seen,
                startup_seconds=startup.startup_seconds,
                startup_elapsed_seconds=startup.startup_elapsed_seconds,
                startup_cpu_seconds=startup.startup_cpu_seconds,
                may_fork=prepared.may_fork,
                warnings=(*prepared.warnings, *startup.warnings, *seen.warnings, *doubt),
            )

        with masking_errors(job.secrets()), ExitStack() as stack:
            launch = replace(
                self.launch,
                command=prepared.command,
                outside_image=True,
                cwd=stack.enter_context(prepared.stage()) or prepared.cwd,
                env={**self.launch.env, **prepared.env},
                unset=prepared.unset,
                startup_allowance=allowance,
                events={} if self._counters_mislead() else self.launch.events,
            )
            if job.target.port is None:
                startup = self._time_startup(job, prepared, launch)
            if self.uses_enclave and evidence.enclave_device():
                paging = Paging(stack.enter_context(kprobes.epc_probes()))
                self._paging_notes = paging.notes()
            try:
                yield Session(watch.attached_to(launch), totals, await_startup, paging.counts)
            except JobFailed as error:
                raise explain(error, watch.log(), self.failures) from None
        self._all_in_enclaves &= self._was_in_enclave(watch)
        self.basis = "hardware" if self._all_in_enclaves else "no-enclave"

    def estimated(self) -> list[str]:
        counters = [_NO_COUNTERS.format(self.name)] if self._counters_mislead() else []
        return [*self._paging_notes, *counters]

    def notes(self) -> list[str]:
        files = "your real files" if in_place() else "a throw-away copy of your files"
        files += ", with no network" if self.options.manifest else ""
        return [f"the job was first recorded natively, on {files}"] if self._recorded else []

    def _counters_mislead(self) -> bool:
        is_real = self.uses_enclave and evidence.enclave_device() is not None
        return is_real and self.launch.events is None and not self.counts_inside()

    def _startup_allowance(self, job: Job, prepared: Prepared) -> float:
        """Each process is an enclave of its own, at worst."""
        if not self.uses_enclave:
            return 0
        profile = self._recorded.get(_identity(job))
        mapped = profile.sizing.peak_mapped_bytes if profile else 0
        size = prepared.enclave_bytes or int(self.settings.values["enclave_bytes"]) or 2 * mapped
        return seconds_to_build(self.settings, size, len(profile.processes) if profile else 1)

    def _was_in_enclave(self, watch: Watch) -> bool:
        if not (self.uses_enclave and evidence.enclave_device()):
            return False
        said = self.in_enclave(watch.log())
        return watch.saw_enclave if said is None else said

    def _time_startup(self, job: Job, prepared: Prepared, launch: Launch) -> Totals:
        """Noise only ever adds to a probe, so the quickest so far is what a run is relieved of."""
        if prepared.probe is None:
            return Totals(warnings=(_NO_PROBE,))
        quiet = replace(launch, command=prepared.probe, output="capture", watch_counters=None)
        try:
            probe = run_job(job, quiet)
        except JobFailed:
            return Totals(warnings=(_NO_PROBE,))
        earlier = self._quickest_probe.get(_identity(job), probe)
        quickest = min(probe, earlier, key=lambda outcome: outcome.seconds)
        self._quickest_probe[_identity(job)] = quickest
        return Totals(
            startup_seconds=probe.seconds,
            startup_elapsed_seconds=quickest.seconds,
            startup_cpu_seconds=quickest.cpu_seconds,
        )


def explain(error: JobFailed, log: str, known: Mapping[str, tuple[str, str]]) -> JobFailed:
    """The first known failure that the log, the last output or our own account of the end fits."""
    output = error.server_output or error.output
    text = "\n".join((log, output, error.cause))
    # A server that still runs may have survived what it logged, so the load's failure is kept.
    lead = f"{error.cause} The output below is the server's." if error.server_output else ""
    for pattern, (cause, fix) in known.items():
        if match := re.search(pattern, text):
            return JobFailed(f"{lead} {match.expand(cause)}".lstrip(), match.expand(fix), output)
    fix = f"{error.fix} To see the load's own output, run it with --on native."
    return JobFailed(lead, fix, output) if lead else error


def _identity(job: Job) -> str:
    return repr((job, job.cwd()))
