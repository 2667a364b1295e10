"""What a finding looks at, and the ways in which it can state a gain."""

from dataclasses import dataclass
from functools import cached_property

from enclavelab.core.errors import BadInput
from enclavelab.core.units import format_count
from enclavelab.platforms import Settings
from enclavelab.platforms.catalog import RuntimeModel
from enclavelab.predict import breakdown
from enclavelab.predict.findings.change import Change
from enclavelab.predict.places import Places
from enclavelab.profiles import Profile
from enclavelab.profiles.bill import Bill, Line
from enclavelab.profiles.replay import Replay, Share
from enclavelab.profiles.replays import priced_server, run_replay
from enclavelab.profiles.summary import ProcessUse, SyscallUse
from enclavelab.results.finding import Evidence, Gain, seen
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.registry import runtime_for

# A gain is worth a finding from this share of the time in the enclave. A batch job must also
# gain this long, or every short run would be told of the costs that it pays once.
_LEAST_SHARE = 0.05
_LEAST_SECONDS = 0.2
_NOISE_SHARE = 0.01


@dataclass(frozen=True)
class Context:
    profile: Profile
    settings: Settings
    native: Replay
    enclave: Replay
    scale: float = 1.0
    """The prediction's seconds for each second of a replay."""
    progress: Share = lambda share: None
    manifest: RuntimeFile | None = None
    """The user's own, which has values that `settings` has no place for."""
    arrivals: float | None = None
    """The operations a second that a server's latency is for, if they come at a set rate."""

    @property
    def bill(self) -> Bill:
        return self.enclave.bill

    @property
    def values(self) -> dict[str, float]:
        return self.settings.values

    @property
    def model(self) -> RuntimeModel:
        """What the runtime can do."""
        return self.settings.runtime_model

    @property
    def runtime(self) -> Runtime:
        """How the runtime spells its keys."""
        return runtime_for(self.settings)

    @property
    def in_enclave(self) -> bool:
        return self.settings.technology.has_enclave

    @property
    def serial(self) -> bool:
        """Whether one thread does all the work, so that the bill gives run time as well."""
        alone = self.profile.threads == 1 and self.settings.calling == "exit"
        return alone and not self.enclave.window

    @property
    def seconds(self) -> float:
        """The run in the enclave; for a server, serving the recorded requests at its peak."""
        return self.enclave.seconds * self.scale

    @cached_property
    def added(self) -> dict[str, float]:
        """CPU seconds by cause, as the prediction has them."""
        return breakdown.added_cpu_seconds(self.enclave, self.native, self.settings)

    @property
    def waking_seconds(self) -> float:
        """What a guest loses to waking its vCPUs, in CPU time and in delay."""
        cpu_seconds = sum(self.added[cause] for cause in ("wake_ups", "cross_wakes", "timers"))
        return cpu_seconds + self.enclave.overhead.wake_delay_ns / 1e9

    @property
    def notifications(self) -> float:
        """A guest's exits to tell a device of work. The bill has the time of those for a disk."""
        exit_ns = self.values["vm_exit_ns"]
        return self.added["notifications"] * 1e9 / exit_ns if exit_ns else 0

    def syscalls(self, *names: str) -> Line:
        """The bill's lines for these syscalls, summed."""
        known = breakdown.syscall_names(self.profile)
        lines = [
            line for number, line in self.bill.by_syscall.items() if known.get(number) in names
        ]
        sums = {name: sum(getattr(line, name) for line in lines) for name in Line.__slots__}
        return Line(**sums)

    def uses(self, *names: str) -> list[SyscallUse]:
        """The recorded use of each of these syscalls, in the part that the bill covers."""
        return [use for use in self.profile.totals.by_syscall if use.name in names]

    @property
    def places(self) -> Places:
        return Places(self.profile, self.settings, self.enclave)

    def path(self, index: int) -> str:
        """The name of one of the profile's files; empty if it has none."""
        files = self.profile.files
        return files[index].path if 0 < index < len(files) else ""

    def program(self, process: ProcessUse | None = None) -> str:
        return (process and self.path(process.executable)) or self.profile.run.executable

    def of_process(self, process: ProcessUse | None, detail: str) -> Evidence:
        return seen("process", self.program(process), detail)

    def hint(self, topic: str) -> str:
        """The runtime's own sentence on it, if it has one, ready to follow another."""
        return f" {text}" if (text := self.runtime.hints.get(topic)) else ""

    def rate(self, count: int, what: str) -> str:
        """'40,000 calls, 2.5 million a second natively'."""
        per_second = count / (self.native.seconds * self.scale or 1)
        plainly = "natively" if self.in_enclave else "in a plain VM"
        return f"{format_count(count)} {what}, {format_count(per_second)} a second {plainly}"

    def saving(
        self,
        cpu_seconds: float = 0,
        *,
        startup_seconds: float = 0,
        memory_bytes: int = 0,
        in_forks: float = 0,
        at_most: bool = False,
    ) -> Gain:
        """The gain from taking this CPU time off the bill, without a replay.

        It shortens a batch job in the proportion in which all the added work lengthened it. A
        server's threads share it, except the part `in_forks` where no request waits for those.
        """
        longer = max(self.enclave.seconds - self.native.seconds, 0)
        if window := self.enclave.window:
            threads = min(window.serving_threads, self.settings.values["cores"])
            beside = breakdown.background_cpu_seconds(self.enclave, self.native)
            unseen = in_forks * min(beside / self.added["fork"], 1) if in_forks > 0 else 0
            seconds = min(max(cpu_seconds - unseen, 0) / max(threads, 1), longer)
        else:
            # Responders poll beside the work, not before it.
            added = sum(self.added.values()) - self.enclave.overhead.polling_ns / 1e9
            added += self.enclave.overhead.wake_delay_ns / 1e9
            proportion = min(longer / added, 1) if added > 0 else 0
            seconds = min(cpu_seconds * proportion, self.enclave.seconds)
        return Gain(
            seconds=seconds * self.scale,
            peak_ratio=self._peak_ratio(self.enclave.seconds - seconds),
            slowdown=self._slowdown(self.enclave.seconds - seconds) if cpu_seconds else None,
            cpu_seconds=cpu_seconds,
            startup_seconds=startup_seconds,
            memory_bytes=memory_bytes,
            at_most=at_most,
        )

    def gain(self, change: Change) -> Gain | None:
        """The gain from `change`, or None if the program cannot run so.

        The first call for each change replays the whole profile, so test the bill first.
        """
        try:
            settings = change.apply(self.settings)
            after = run_replay(self.profile, settings, False, self.progress)
        except BadInput:
            return None
        return Gain(
            seconds=(self.enclave.seconds - after.seconds) * self.scale,
            peak_ratio=self._peak_ratio(after.seconds),
            slowdown=self._slowdown(after.seconds),
            cpu_seconds=self.cpu_seconds() - self.cpu_seconds(after, settings),
            startup_seconds=(self.bill.startup_ns - after.bill.startup_ns) / 1e9,
            memory_bytes=self.bill.enclave_bytes - after.bill.enclave_bytes,
        )

    def p50_ratio(self, change: Change) -> float | None:
        """The median latency at `arrivals` after `change`, over that before, if there are both."""
        if not (self.arrivals and self.enclave.window):
            return None
        before, after = (
            priced_server(self.profile, each, False, self.progress).at_rate(self.arrivals, each)
            for each in (self.settings, change.apply(self.settings))
        )
        return after.p50_seconds / before.p50_seconds if before and after else None

    def worthwhile(self, change: Change) -> Gain | None:
        """The gain from `change`, if it matters."""
        gain = self.gain(change)
        return gain if gain and self.matters(gain) else None

    def matters(self, gain: Gain) -> bool:
        """Whether a gain in run time, or else in CPU time, is worth the reader's attention.

        Saving CPU time is no gain if the run gets longer. A server may gain in latency alone.
        """
        if gain.p50_ratio is not None and gain.p50_ratio < 1 - _LEAST_SHARE:
            return True
        if gain.seconds < -_NOISE_SHARE * self.seconds:
            return False
        least = 0 if self.enclave.window else _LEAST_SECONDS
        return any(
            saved > max(_LEAST_SHARE * whole, least)
            for saved, whole in (
                (gain.seconds, self.seconds),
                (gain.cpu_seconds, max(self.cpu_seconds(), self.seconds)),
            )
        )

    def _peak_ratio(self, seconds: float) -> float | None:
        return self.enclave.seconds / seconds if self.enclave.window and seconds > 0 else None

    def _slowdown(self, seconds: float) -> float | None:
        return seconds / self.native.seconds if self.native.seconds else None

    def cpu_seconds(self, replay: Replay | None = None, settings: Settings | None = None) -> float:
        """In the enclave: as predicted, or in a replay under other settings."""
        replay = replay or self.enclave
        added = breakdown.added_cpu_seconds(replay, self.native, settings or self.settings)
        return replay.bill.native_ns / 1e9 + sum(added.values())
