"""One recording, replayed under many settings. Nothing is priced or simulated twice."""

from collections.abc import Hashable

from enclavelab.advice.workers import Once, Workers
from enclavelab.core.errors import BadInput
from enclavelab.platforms import Settings, specs
from enclavelab.predict.replay import PricedServer, Replay, replay_batch, team_ns
from enclavelab.predict.replays import with_values
from enclavelab.profiles import Profile
from enclavelab.results.advice import Scaling

# All that a replay with no enclave depends on.
_MACHINE = (
    *("cpu_speed", "cores", "smt", "smt_slowdown", "futex_wake_ns"),
    *("wake_latency_ns", "context_switch_ns", "time_slice_ns", "timer_slack_ns"),
)
# A batch job with more serial work than this is not taken to have a number of threads to choose.
_MOSTLY_SERIAL = 0.5


class Study:
    """`threads` is the number of threads that did the work, and `scaling` what others mean."""

    threads: int
    scaling: Scaling
    most_threads: int | None = None

    def __init__(self, profile: Profile, workers: Workers) -> None:
        self.profile, self._check = profile, workers.check
        self._replays: Once[Replay] = Once()

    def replay(
        self, settings: Settings, threads: int | None = None, native: bool = False
    ) -> Replay:
        other = None if threads == self.threads else threads
        key = (_key(settings, native), other)
        return self._replays.get(key, lambda: self._replay(settings, other, native))

    def throughput(self, replay: Replay) -> float:
        work = replay.window.requests if replay.window else 1
        load = self.profile.run.load
        return ((load and load.operations) or work) / max(replay.seconds, 1e-9)

    def process_threads(self, threads: int) -> int:
        """The most threads that one process has, idle ones too, when `threads` do the work."""
        sizing = self.profile.sizing
        if sizing.peak_threads <= 1:
            return 1
        processes = min(-(-self.threads // sizing.peak_threads), sizing.peak_processes)
        return max(sizing.peak_threads - (self.threads - threads) // max(processes, 1), 1)

    def _replay(self, settings: Settings, threads: int | None, native: bool) -> Replay:
        raise NotImplementedError


class ServerStudy(Study):
    def __init__(
        self, profile: Profile, settings: Settings, workers: Workers, load_threads: int
    ) -> None:
        super().__init__(profile, workers)
        self._load_threads = load_threads
        self._priced: Once[PricedServer] = Once()
        window = self._price(settings, native=True).window
        if not window.requests:
            raise BadInput(
                "The server read no request during the load, so there is nothing to choose by.",
                "Check that the load reaches it.",
            )
        load = profile.run.load
        self.threads = window.serving_threads
        self.most_threads = (load and load.connections) or window.connections
        if window.design == "thread-per-connection":
            self.scaling = "fixed"
        else:
            self.scaling = "extrapolated" if self.threads > 1 else "hypothetical"

    def _price(self, settings: Settings, native: bool) -> PricedServer:
        knobs = {name: spec.default for name, spec in specs().items() if spec.group == "calling"}
        plain = with_values(settings, **knobs).model_copy(update={"calling": "exit"})
        return self._priced.get(
            plain.values["cpu_speed"] if native else _key(plain, native),
            lambda: PricedServer(self.profile, plain, native=native, progress=self._check),
        )

    def _replay(self, settings: Settings, threads: int | None, native: bool) -> Replay:
        return self._price(settings, native).peak(
            settings, threads=threads, client_threads=self._load_threads, progress=self._check
        )


class BatchStudy(Study):
    """Other thread counts change the replay's time by what they change in its parallel part."""

    def __init__(self, profile: Profile, settings: Settings, workers: Workers) -> None:
        super().__init__(profile, workers)
        self.threads, self.scaling, self._parallel = 1, "fixed", 0.0
        if profile.threads == 1:
            return
        cores = min(profile.threads, specs()["cores"].max)
        unhindered = self.replay(with_values(settings, cores=cores, smt=1), native=True)
        team = unhindered.team
        if team and team.threads > 1:
            # Amdahl's law, solved for the parallel share. Waiting counts as serial.
            self.threads = team.threads
            saved = 1 - unhindered.elapsed_ns / team.own_ns
            self._parallel = min(saved / (1 - 1 / team.threads), 1)
            if self._parallel > 1 - _MOSTLY_SERIAL:
                self.scaling = "extrapolated"

    def _replay(self, settings: Settings, threads: int | None, native: bool) -> Replay:
        if threads is None:
            return replay_batch(self.profile, settings, native=native, progress=self._check)
        recorded_settings = self._as_recorded(settings, threads)
        recorded = self.replay(recorded_settings, native=native)
        assert recorded.team is not None
        before, after = (
            team_ns(self.profile, recorded.team, each, count, native=native, progress=self._check)
            for each, count in ((recorded_settings, self.threads), (settings, threads))
        )
        parallel_ns = min(before * self._parallel, recorded.elapsed_ns)
        elapsed_ns = recorded.elapsed_ns + parallel_ns * (after / before - 1)
        return recorded.model_copy(update={"elapsed_ns": elapsed_ns})

    def _as_recorded(self, settings: Settings, threads: int) -> Settings:
        """With the responders that `threads` add or save taken back."""
        fewer = self.process_threads(threads) - self.process_threads(self.threads)
        counts = {
            name: max(min(settings.values[name] - fewer, specs()[name].max), 1)
            for name in ("responders", "sthreads")
            if settings.values[name] and name not in settings.overridden
        }
        return with_values(settings, **counts)


def study(profile: Profile, settings: Settings, workers: Workers, load_threads: int) -> Study:
    if profile.window is None:
        return BatchStudy(profile, settings, workers)
    return ServerStudy(profile, settings, workers, load_threads)


def _key(settings: Settings, native: bool) -> Hashable:
    if native:
        return tuple(settings.values[name] for name in _MACHINE)
    return frozenset(settings.table().items())
