"""The program under the interposer, which charges the cost model's prices as it runs.

Its counts of pages are scaled up from the sampled ones:

- `epc_load_backs` are accesses to an evicted page. Of those, `epc_read_aheads` were loaded by the
  paging policy with no fault. `epc_first_uses` are those that the sampler cannot see: first uses of
  pages that start-up evicted, and pages of `tmpfs` files.
- `epc_faults` are the load-backs that were not read ahead, and first touches of a full EPC.
- `epc_allocations` are the pages that EDMM added.
- `startup_epc_*` are for building the enclave and loading the first program, and are in no other
  count.
- `modelled_tlb_*` come from the model, and never from a hardware counter.
"""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from enclavelab import _native
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.units import format_seconds
from enclavelab.jobs import Job
from enclavelab.measure.backends import waiting
from enclavelab.platforms import Settings
from enclavelab.processes.counters import can_count
from enclavelab.processes.spec import check_store_bypass_control
from enclavelab.profiles.recording.failures import cannot_begin, check_machine
from enclavelab.profiles.recording.session import explained, under_interposer
from enclavelab.runtimes.backend import Backend, Options, Session, Totals
from enclavelab.runtimes.processors import usable
from enclavelab.runtimes.registry import runtime_for

_MISSES = "llc_misses"
_CALM_SECONDS = 0.1
_MOST_SETTLING_SECONDS = 120
_LOOK_SECONDS = 0.5
_WARNINGS = {
    "sampling_stopped": "Page sampling had to stop, so the costs of memory are "
    "undercharged. docs/jobs.md lists what stops it.",
    "used_io_uring": "The target did I/O through io_uring. That works in a confidential VM, but "
    "the emulator cannot see it, so its bounce copies and notifications are not charged.",
    "escaped_children": "The target started a program that the emulator cannot enter, such as a "
    "setuid one. That program ran at native speed, and its calls are not counted.",
}


class Emulator(Backend):
    """Runs the job on this machine, and makes it wait for what the cost model charges. Its figures
    are no measurements of SGX, and hardware counters include the emulator's own work.
    """

    basis = "emulated"

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        super().__init__(name, settings, options)
        check_machine()
        processors = len(usable(self.launch.target_cpus))
        _refuse_impossible(settings, processors, options.ssbd)
        if options.ported:
            _refuse_unportable(settings)
        self.settings = settings.with_measured(cores=processors, smt=1)
        if options.ssbd:
            check_store_bypass_control()
            self.settings = self.settings.with_measured(store_bypass_share=0)
            self.launch = replace(self.launch, ssbd=True)
        # The counter cannot tell a port's inside from its outside.
        self._counts_misses = not options.ported and can_count(_MISSES, self.launch.events)
        self._last_startup_seconds = 0.0

    @contextmanager
    def session(self, job: Job) -> Iterator[Session]:
        run = _EmulatedRun(job, self._begin(), self.options.ported)
        run.doubts = runtime_for(self.settings).doubts()
        emulation = run.emulation
        launch = replace(self.launch, abort=run.watch_waits(self.launch.abort))
        launch = under_interposer(job, launch, emulation.fd, emulation.check)
        if self._counts_misses:
            launch = replace(launch, watch_counters=run.charge_misses)

        def await_startup() -> None:
            if job.target.port is not None:
                run.wait_until_settled()
            if self.options.wait_startup:
                self._last_startup_seconds = run.totals().startup_seconds or 0
                run.wait_in_all(self._last_startup_seconds)

        with explained(job, emulation.check), run.blaming_waits():
            # Start-up depends on what the program goes on to map. So what is known of it is waited
            # out now, and the rest once the program has shown its size.
            if self.options.wait_startup:
                run.wait_in_all(max(self._last_startup_seconds, run.totals().startup_seconds or 0))
            yield Session(launch, run.totals, await_startup, run.paging, pages_are_resident=True)
            emulation.check()

    def estimated(self) -> list[str]:
        technology = self.settings.technology
        notes = ["paging, from a sample of the pages"] if technology.has_epc else []
        if not self._counts_misses:
            why = "only the inside pays" if self.options.ported else "no cache-miss counter here"
            notes.append(f"memory encryption, from page samples ({why})")
        share = self.settings.values["store_bypass_share"]
        if share and technology.disables_store_bypass:
            notes.append(f"store bypass, as {share:.0%} of user time (--ssbd really disables it)")
        return notes

    def _begin(self) -> _native.Emulation:
        try:
            return _native.Emulation(
                self.settings.model(), self._counts_misses, self.options.ported
            )
        except OSError as error:
            raise cannot_begin(error) from None
        except ValueError as error:
            raise BadInput(f"Cannot emulate this: {error}.", "Give fewer mounts.") from None


class _EmulatedRun:
    def __init__(self, job: Job, emulation: _native.Emulation, ported: bool = False) -> None:
        self._job = job
        self._patience = waiting.Patience(job)
        self.emulation = emulation
        self.doubts: list[str] = []
        self._ported = ported
        self._misses_charged = 0
        self._seconds_waited = 0.0

    def totals(self) -> Totals:
        totals = json.loads(self.emulation.totals())
        if not self._ported:
            del totals["counts"]["ecalls"]
        return Totals(
            counts={name: round(count) for name, count in totals["counts"].items()},
            added_cpu_seconds=totals["added_cpu_seconds"],
            startup_seconds=totals["startup_seconds"],
            enclave_bytes=totals["enclave_bytes"] or None,
            peak_mapped_bytes=totals["peak_mapped_bytes"],
            peak_workers=totals["peak_workers"],
            peak_responders=totals["peak_responders"],
            warnings=(*self.doubts, *(text for name, text in _WARNINGS.items() if totals[name])),
        )

    def paging(self) -> dict[str, int]:
        return {name: n for name, n in self.totals().counts.items() if name.startswith("epc_")}

    def charge_misses(self, counters: Mapping[str, int]) -> None:
        # A counter that shares the hardware is scaled, and so may step back a little.
        fresh = counters.get(_MISSES, 0) - self._misses_charged
        if fresh > 0:
            self.emulation.add_cache_misses(fresh)
            self._misses_charged += fresh

    def charged(self) -> waiting.Charged:
        totals = json.loads(self.emulation.totals())
        return waiting.Charged(totals["added_cpu_seconds"], totals["forks"], totals["user_seconds"])

    def watch_waits(
        self, abort: Callable[[], Exception | None] | None
    ) -> Callable[[], Exception | None]:
        """`abort`, which now also announces a long wait and ends one that is too long."""
        due = time.monotonic() + _LOOK_SECONDS

        def look() -> Exception | None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _LOOK_SECONDS
                if error := self._patience.exhausted(self.charged()):
                    return error
            return abort() if abort else None

        return look

    @contextmanager
    def blaming_waits(self) -> Iterator[None]:
        """A job that runs out of time in the middle of a payment is not at fault itself."""
        try:
            yield
        except JobFailed as error:
            charged = self.charged()
            if charged.total < waiting.TELL_SECONDS or not self.emulation.is_in_long_payment():
                raise
            cause = f"{error.cause} The emulator was still making it wait for {charged}."
            raise JobFailed(cause, error.fix, error.output) from error

    def wait_until_settled(self) -> None:
        """A server often listens before it forks its workers, and that is still start-up."""
        most = max(_MOST_SETTLING_SECONDS, self._job.target.ready_timeout)
        start = calm_since = time.monotonic()
        while time.monotonic() < min(calm_since + _CALM_SECONDS, start + most):
            time.sleep(_CALM_SECONDS / 20)
            if self.emulation.is_in_long_payment():
                calm_since, charged = time.monotonic(), self.charged()
                if charged.total > most:
                    to_wait = "To wait all the same, raise 'ready_timeout' under [target]."
                    raise waiting.too_long(self._job, charged, to_wait)
                self._patience.exhausted(charged)

    def wait_in_all(self, seconds: float) -> None:
        if seconds > self._seconds_waited:
            if seconds > waiting.TELL_SECONDS:
                message = (
                    f"Waiting out the start-up of {self._job.name}'s enclave, as --wait-startup "
                    f"asks: {format_seconds(seconds)} (emulated) in each run."
                )
                waiting.tell(self._job, "start-up", message)
            time.sleep(seconds - self._seconds_waited)
            self._seconds_waited = seconds


def _refuse_impossible(settings: Settings, processors: int, ssbd: bool) -> None:
    if settings.values["cpu_speed"] != 1:
        raise BadInput(
            "The emulator runs the program on this processor, so cpu_speed cannot be emulated.",
            "Leave it out, or use 'enclavelab predict --cpu-speed'.",
        )
    if settings.calling == "sse-software" and processors < 2:
        raise BadInput(
            "sse-software gives a responder a core of its own, and the target has only one.",
            "Give it 2 or more, or use 'enclavelab predict --cores 2'.",
        )
    if ssbd and "store_bypass_share" in settings.overridden:
        raise BadInput(
            "--ssbd really disables store bypass, so store_bypass_share would charge it twice.",
            "Leave out one of the two.",
        )


def _refuse_unportable(settings: Settings) -> None:
    model = settings.runtime_model
    if not (model.ported and settings.calling in model.callings):
        raise BadInput(
            f"A ported program cannot run under {settings.runtime} with {settings.calling} calls.",
            "Use the runtime sdk-port, with exit or switchless calls.",
        )


BACKEND = Emulator
