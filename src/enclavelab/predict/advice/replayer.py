"""One recording, replayed under many settings. Nothing is priced or simulated twice."""

from math import ceil

from enclavelab.core.errors import BadInput
from enclavelab.platforms import Settings, specs
from enclavelab.profiles import Profile
from enclavelab.profiles.bill import Team
from enclavelab.profiles.replay import PricedServer, Replay, team_ns
from enclavelab.profiles.replays import priced_server, replay_key, run_replay, with_values
from enclavelab.profiles.workers import Workers
from enclavelab.results.advice import Scaling

# A batch job with more serial work than this is not taken to have a number of threads to choose.
_MOSTLY_SERIAL = 0.5
# With this many clients for each worker, a worker seldom waits for one.
_BUSY_CLIENTS = 4


class Replayer:
    """`threads` is the number of threads that did the work, and `scaling` what others mean."""

    threads: int
    scaling: Scaling
    most_threads: int | None = None

    def __init__(self, profile: Profile, workers: Workers) -> None:
        self.profile, self._check, self._once = profile, workers.check, workers.once

    @property
    def in_processes(self) -> bool:
        """Its workers are processes, and so each is an enclave."""
        return self.profile.sizing.peak_threads <= 1 < self.profile.sizing.peak_processes

    @property
    def processes(self) -> int:
        """Alive at once. An older profile can count too few, by leaving out a master that waits."""
        together = min(self.threads + 1, len(self.profile.processes)) if self.in_processes else 1
        return max(self.profile.sizing.peak_processes, together)

    @property
    def used_bytes(self) -> int:
        """The working sets of those processes."""
        each = [process.working_set_bytes for process in self.profile.processes]
        return max(self.profile.sizing.used_bytes, sum(each) if len(each) == self.processes else 0)

    def as_recorded(self, settings: Settings, native: bool = False) -> Replay:
        """As `predict` has it: with the recorded threads, and any clients elsewhere."""
        return run_replay(self.profile, settings, native, self._check)

    def replay(
        self, settings: Settings, threads: int | None = None, native: bool = False
    ) -> Replay:
        other = None if threads == self.threads else threads
        key = ("replayer", replay_key(self.profile, settings, native), other)
        return self._once(key, lambda: self._replay(settings, other, native))

    def throughput(self, replay: Replay) -> float:
        work = replay.window.requests if replay.window else 1
        load = self.profile.run.load
        return ((load and load.operations) or work) / max(replay.seconds, 1e-9)

    def process_threads(self, threads: int) -> int:
        """The most threads that one process has, idle ones too, when `threads` do the work."""
        sizing = self.profile.sizing
        if sizing.peak_threads <= 1 or self.in_processes:
            return max(sizing.peak_threads, 1)
        processes = min(-(-self.threads // sizing.peak_threads), sizing.peak_processes)
        return max(sizing.peak_threads - (self.threads - threads) // max(processes, 1), 1)

    def _replay(self, settings: Settings, threads: int | None, native: bool) -> Replay:
        raise NotImplementedError


class ServerReplayer(Replayer):
    def __init__(
        self, profile: Profile, settings: Settings, workers: Workers, load_threads: int
    ) -> None:
        super().__init__(profile, workers)
        self._load_threads = load_threads
        window = priced_server(profile, settings, True, self._check).window
        if not window.requests:
            raise BadInput(
                "The server read no request during the load, so there is nothing to choose by.",
                "Check that the load reaches it.",
            )
        load = profile.run.load
        self.threads, self._processes = window.serving_threads, window.serving_processes
        self.most_threads = (load and load.connections) or window.connections
        self._clients, self._serving = self.most_threads, window.serving_threads
        blocks = window.design == "thread-per-connection"
        if (blocks or self.in_processes) and _starts_one_for_each_connection(profile):
            # A load may also connect for a moment, to set itself up.
            self.scaling, self.threads = "fixed", min(self.threads, self._clients)
        elif blocks:
            self.scaling = "fixed"
        else:
            self.scaling = "extrapolated" if self.threads > 1 else "hypothetical"

    @property
    def in_processes(self) -> bool:
        """A master, or a worker, may have threads that serve no request."""
        return self._processes == self._serving > 1 or super().in_processes

    def connections(self, threads: int | None) -> int | None:
        """Added workers get more clients, or else both sides would only be waiting for theirs."""
        if threads is None or threads <= self.threads:
            return None
        wanted = ceil(threads * min(self._clients / self.threads, _BUSY_CLIENTS))
        return wanted if wanted > self._clients else None

    def priced(self, settings: Settings, native: bool) -> PricedServer:
        # One pricing serves every calling mode. Its bill is that of exits.
        knobs = {name: spec.default for name, spec in specs().items() if spec.group == "calling"}
        plain = with_values(settings, **knobs).model_copy(update={"calling": "exit"})
        return priced_server(self.profile, plain, native, self._check)

    def _replay(self, settings: Settings, threads: int | None, native: bool) -> Replay:
        return self.priced(settings, native).peak(
            settings,
            threads=threads,
            connections=self.connections(threads),
            client_threads=self._load_threads,
            progress=self._check,
        )


def _starts_one_for_each_connection(profile: Profile) -> bool:
    """Whether as many threads or processes started under the load as connections were accepted."""
    worked = {use.name: use.calls - use.errors for use in profile.totals.by_syscall}
    accepted = sum(worked.get(name, 0) for name in ("accept", "accept4"))
    return 0 < accepted <= sum(worked.get(name, 0) for name in ("clone", "clone3", "fork"))


class BatchReplayer(Replayer):
    """Other thread counts change the replay's time by what they change in its parallel part."""

    def __init__(self, profile: Profile, settings: Settings, workers: Workers) -> None:
        super().__init__(profile, workers)
        self.threads, self.scaling, self._parallel = 1, "fixed", 0.0
        if profile.threads == 1:
            return
        cores = min(profile.threads, specs()["cores"].max)
        if settings.values["cores"] < cores:
            settings = with_values(settings, cores=cores, smt=1)
        unhindered = self.replay(settings, native=True)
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
            return self.as_recorded(settings, native)
        recorded_settings = self._with_recorded_responders(settings, threads)
        recorded = self.replay(recorded_settings, native=native)
        assert recorded.team is not None
        cases = (recorded_settings, self.threads), (settings, threads)

        def before_and_after(team: Team) -> list[float]:
            return [
                team_ns(self.profile, team, each, count, native=native, progress=self._check)
                for each, count in cases
            ]

        before, after = before_and_after(recorded.team.model_copy(update={"meetings": 0}))
        parallel_ns = min(before * self._parallel, recorded.elapsed_ns)
        elapsed_ns = recorded.elapsed_ns + parallel_ns * (after / before - 1)
        if recorded.team.meetings:
            # A guest's wake-ups hold up the whole job, and not only its parallel part.
            no_work = recorded.team.model_copy(update={"own_ns": 0, "host_ns": 0})
            woke, wakes = before_and_after(no_work)
            elapsed_ns = max(elapsed_ns + wakes - woke, min(elapsed_ns, after))
        return recorded.model_copy(update={"elapsed_ns": elapsed_ns})

    def _with_recorded_responders(self, settings: Settings, threads: int) -> Settings:
        """With the responders that `threads` add or save taken back."""
        fewer = self.process_threads(threads) - self.process_threads(self.threads)
        counts = {
            name: max(min(settings.values[name] - fewer, specs()[name].max), 1)
            for name in ("responders", "sthreads")
            if settings.values[name] and name not in settings.overridden
        }
        return with_values(settings, **counts)


def replayer_for(
    profile: Profile, settings: Settings, workers: Workers, load_threads: int
) -> Replayer:
    if profile.window is None:
        return BatchReplayer(profile, settings, workers)
    return ServerReplayer(profile, settings, workers, load_threads)
